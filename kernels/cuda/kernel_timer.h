#pragma once

#include <array>
#include <map>

#include "kernels/cuda/resources.h"

namespace rectool::cuda {

// What is being queued. The name must be a literal.
struct KernelLabel {
  std::string_view name;
  std::array<size_t, 3> shape{};  // of a matrix product: rows, columns and depth
};

// Times kernels on the GPU's own clock, between two events each.
class KernelTimer {
 public:
  KernelTimer(Checker& checker, cudaStream_t stream) : checker_(checker), stream_(stream) {}

  void start(const KernelLabel& label);
  void stop();
  // Waits for the kernels so far. Those of the first batch do not count, as they are loaded on their first use.
  void end_batch();
  std::vector<KernelTime> totals() const;

 private:
  struct Total {
    std::array<size_t, 3> shape{};  // with 0 for a size that has varied
    uint64_t launches = 0;
    double seconds = 0;
  };

  void record(size_t event);

  Checker& checker_;
  cudaStream_t stream_;
  std::vector<KernelLabel> running_;
  std::vector<Event> events_;  // two for each of `running_`, and spare ones
  bool warm_ = false;
  // The sizes of a sequence model's products differ in each batch, so a kernel is known by its name and its turn.
  std::map<std::pair<std::string_view, size_t>, Total> totals_;
};

}  // namespace rectool::cuda
