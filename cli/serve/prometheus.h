#pragma once

#include <array>
#include <map>

#include "cli/job/serving/run_watcher.h"

namespace rectool {

// Counts a server's answers, and writes them and its model's counts in Prometheus's text format.
class ServerMetrics {
 public:
  void add(std::string_view route, unsigned status, double seconds);
  std::string text(const RunWatcher::Status& status) const;

 private:
  static constexpr std::array kBounds{0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0};

  struct Route {
    std::map<unsigned, uint64_t> by_status;
    std::array<uint64_t, kBounds.size()> within{};
    uint64_t count = 0;
    double seconds = 0;
  };

  std::map<std::string, Route, std::less<>> routes_;
};

}  // namespace rectool
