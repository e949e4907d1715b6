#include "kernels/cuda/kernel_timer.h"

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
  std::map<std::string_view, size_t> turns;
  for (size_t i = 0; i < running_.size() && warm_; ++i) {
    float milliseconds = 0;
    RECTOOL_CHECK(checker_, cudaEventElapsedTime(&milliseconds, events_[2 * i].get(), events_[2 * i + 1].get()));
    const auto& [name, shape] = running_[i];
    Total& total = totals_.try_emplace({name, turns[name]++}, Total{shape}).first->second;
    std::ranges::transform(total.shape, shape, total.shape.begin(), [](size_t a, size_t b) { return a == b ? a : 0; });
    ++total.launches;
    total.seconds += milliseconds / 1e3;
  }
  running_.clear();
  warm_ = true;
}

std::vector<KernelTime> KernelTimer::totals() const {
  std::map<std::string, KernelTime> by_name;
  for (const auto& [kernel, total] : totals_) {
    std::string name(kernel.first);
    for (size_t axis = 0; axis < total.shape.size() && std::ranges::max(total.shape) > 0; ++axis)
      name += (axis == 0 ? " " : "x") + (total.shape[axis] > 0 ? std::to_string(total.shape[axis]) : "n");
    KernelTime& time = by_name.try_emplace(name, KernelTime{name}).first->second;
    time.launches += total.launches;
    time.seconds += total.seconds;
  }
  std::vector<KernelTime> times;
  for (const auto& [name, time] : by_name) times.push_back(time);
  std::ranges::stable_sort(times, std::greater(), &KernelTime::seconds);
  return times;
}

}  // namespace rectool::cuda
