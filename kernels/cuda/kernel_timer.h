#pragma once

#include <array>
#include <map>

#include "kernels/cuda/resources.h"

namespace rectool::cuda {

// What is being queued. The name must be a literal.
struct KernelLabel {
  std::string_view name;
  std::array<size_t, 3> shape{};  // of a matrix product: rows, columns and depth

  auto operator<=>(const KernelLabel&) const = default;  // NOLINT(modernize-use-nullptr): the 0 is the compiler's own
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
  void record(size_t event);

  Checker& checker_;
  cudaStream_t stream_;
  std::vector<KernelLabel> running_;
  std::vector<Event> events_;  // two for each of `running_`, and spare ones
  bool warm_ = false;
  std::map<KernelLabel, KernelTime> totals_;
};

}  // namespace rectool::cuda
