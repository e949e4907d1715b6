#pragma once

#include <condition_variable>
#include <thread>

#include "cli/job/serving/loaded_model.h"

namespace rectool {

// Keeps the model of a run's directory loaded, and follows that directory, or link, from one finished run to the next.
// Any number of threads may call it.
class RunWatcher {
 public:
  struct Status {
    std::shared_ptr<LoadedModel> model;
    uint64_t reloads = 0;
    std::string problem;  // If the directory has another run than the model's, this says why it is not served.
  };

  // It loads the first model, or throws. The log must outlive the object.
  RunWatcher(ModelRequest request, Log& log);

  // A request uses one model from start to end, and keeps it alive meanwhile.
  Status status() const;

 private:
  std::string version() const;
  std::shared_ptr<LoadedModel> load() const;
  void watch(const std::stop_token& stop, std::string served);
  void require_finished() const;
  void report(const std::string& problem);

  ModelRequest request_;
  Path directory_;
  Log& log_;
  mutable std::mutex mutex_;
  std::condition_variable_any wake_;
  Status status_;
  std::jthread thread_;
};

}  // namespace rectool
