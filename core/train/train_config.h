#pragma once

#include <functional>
#include "core/config/scope.h"
#include "core/params/optimizer.h"
#include "core/train/schedule.h"
#include "kernels/gpu.h"

namespace rectool {

inline constexpr size_t kMaxThreads = 1024;
inline constexpr size_t kMaxBatchSize = size_t{1} << 24;

// Says how often something is done: every so many steps, or every so many seconds. With neither, it is never done.
struct Period {
  uint64_t steps = 0;
  double seconds = 0;

  // Whether it is time again, for something last done at `last_step`, `elapsed` seconds ago.
  bool has_passed(uint64_t step, uint64_t last_step, double elapsed) const {
    return steps > 0 ? step / steps > last_step / steps : seconds > 0 && elapsed >= seconds && step > last_step;
  }
};

// Says when a Period has passed since it was last restarted.
class PeriodTimer {
 public:
  PeriodTimer(const Period& period, uint64_t step) : period_(period), start_step_(step) {}

  void set_time(double now) { now_ = now; }
  double now() const { return now_; }
  bool has_passed(uint64_t step) const { return period_.has_passed(step, start_step_, now_ - start_time_); }
  void restart(uint64_t step) {
    start_step_ = step;
    start_time_ = now_;
  }

 private:
  Period period_;
  uint64_t start_step_;
  double start_time_ = 0;
  double now_ = 0;
};

// These settings apply with `device: cuda`.
struct GpuConfig {
  std::optional<size_t> device;  // absent: by the worker's place on its host
  bool tables_on_host = false;
  std::optional<double> table_bytes;
  Precision precision = Precision::kFloat32;
};

// The `train` section.
struct TrainConfig {
  std::optional<size_t> epochs;  // absent: until validation stops improving
  std::optional<size_t> max_steps;
  size_t patience = 0;
  double min_delta = 0;
  size_t batch_size = 0;
  Optimizers optimizers;
  Schedule schedule;
  std::optional<size_t> threads;
  uint64_t seed = 0;
  std::optional<GpuConfig> gpu;
  Period log_every;
  Period checkpoint_every;
  size_t keep_checkpoints = 0;
  bool refit = false;  // whether the run ends with a pass over its held-out rows
  bool accepts_parent_drop = false;

  // Gives the schedule, with the run's length if it needs one. Only then does it count the steps of an epoch.
  Schedule schedule_for(const std::function<uint64_t()>& steps_per_epoch) const;
};

// Leaves the section open for `monitor` and `refit`, which depend on other sections.
TrainConfig read_train_config(Section& train, ModelFamily family);

// The keys that mean the same for every model: from `threads` on.
void read_running_keys(Section& train, TrainConfig& config);

ScopeRules train_scopes();

}  // namespace rectool
