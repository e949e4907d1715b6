#pragma once

#include "core/train/observer.h"
#include "eval/metrics/evaluation.h"

namespace rectool {

// Keeps the metrics of training's own predictions. It must come before the observers that read it.
class RunningMetrics final : public Observer {
 public:
  RunningMetrics(const WorkerContext& context, const EvalConfig& config);

  // Brings the two evaluations below up to date on rank 0. All workers call it together.
  void gather();
  Evaluation& interval() { return interval_; }
  Evaluation& epoch() { return epoch_; }

  void after_step(const StepResult& step, const TrainState& state) override;
  void review_epoch(TrainState& /*state*/) override { gather(); }
  void review_early_end(TrainState& /*state*/) override { gather(); }
  void after_epoch(const TrainState& state) override;

 private:
  void finish_adding();

  Collective& group_;
  ThreadPool& pool_;
  std::shared_ptr<Evaluation> fresh_;  // A job of the pool adds each step to it, until the next gather.
  PoolJob<void> adding_;
  Evaluation interval_;  // Whoever reports it clears it.
  Evaluation epoch_;
};

}  // namespace rectool
