#pragma once

#include "core/train/train_config.h"
#include "eval/watch/running_metrics.h"

namespace rectool {

// Runs the health checks on training's own predictions, so that a run that learns nothing says so.
class HealthObserver final : public Observer {
 public:
  HealthObserver(const WorkerContext& context, RunningMetrics& metrics, HealthChecks& checks, const Period& period,
                 const TrainState& start)
      : is_leader_(context.group.is_leader()), metrics_(metrics), checks_(checks), timer_(period, start.step) {}

  void after_round(double now) override { timer_.set_time(now); }
  bool is_due(const TrainState& state) const override { return timer_.has_passed(state.step); }
  void on_due(TrainState& state) override;
  void review_epoch(TrainState& state) override { check_epoch(state); }
  void review_early_end(TrainState& state) override { check_epoch(state); }
  void after_epoch(const TrainState& state) override { timer_.restart(state.step); }
  void after_run(const TrainState& state) override;

 private:
  void check_epoch(const TrainState& state);

  bool is_leader_;
  RunningMetrics& metrics_;
  HealthChecks& checks_;
  PeriodTimer timer_;
  MetricValues last_epoch_;
};

}  // namespace rectool
