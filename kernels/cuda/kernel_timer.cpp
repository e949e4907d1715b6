#include "kernels/cuda/kernel_timer.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace rectool::cuda {

void KernelTimer::record(size_t event) {
  if (event == events_.size()) events_.push_back(make_event(checker_, cudaEventDefault));
  RECTOOL_CHECK(checker_, cudaEventRecord(events_[event].get(), stream_));
}

void KernelTimer::start(const KernelLabel& label) {
  record(2 * running_.size());
  running_.push_back(label);
}

void KernelTimer::stop() { record(2 * running_.size() - 1); }

void KernelTimer::end_batch() {
  if (running_.empty()) return;
  RECTOOL_CHECK(checker_, cudaStreamSynchronize(stream_));
  for (size_t i = 0; i < running_.size() && warm_; ++i) {
    float milliseconds = 0;
    RECTOOL_CHECK(checker_, cudaEventElapsedTime(&milliseconds, events_[2 * i].get(), events_[2 * i + 1].get()));
    KernelTime& total = totals_[running_[i]];
    ++total.launches;
    total.seconds += milliseconds / 1e3;
  }
  running_.clear();
  warm_ = true;
}

std::vector<KernelTime> KernelTimer::totals() const {
  std::vector<KernelTime> times;
  for (const auto& [label, total] : totals_) {
    const std::string shape = label.shape[0] > 0 ? fmt::format(" {}", fmt::join(label.shape, "x")) : "";
    times.push_back({std::string(label.name) + shape, total.launches, total.seconds});
  }
  std::ranges::stable_sort(times, std::greater(), &KernelTime::seconds);
  return times;
}

}  // namespace rectool::cuda
