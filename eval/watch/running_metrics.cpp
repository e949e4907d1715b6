#include "eval/watch/running_metrics.h"

namespace rectool {

RunningMetrics::RunningMetrics(const WorkerContext& context, const EvalConfig& config)
    : group_(context.group),
      pool_(context.pool),
      fresh_(std::make_shared<Evaluation>(config, Evaluation::Mode::kRunning)),
      interval_(*fresh_),
      epoch_(*fresh_) {}

void RunningMetrics::after_step(const StepResult& step, const TrainState& /*state*/) {
  finish_adding();
  const std::optional<Batch> batch = step.batch != nullptr ? std::optional(*step.batch) : std::nullopt;
  adding_ =
      pool_.submit([fresh = fresh_, batch, outputs = step.outputs] { fresh->add(batch ? &*batch : nullptr, outputs); });
}

void RunningMetrics::finish_adding() {
  if (adding_.valid()) pool_.await(std::move(adding_));
}

void RunningMetrics::gather() {
  finish_adding();
  fresh_->gather(group_);
  interval_.merge(*fresh_);
  epoch_.merge(*fresh_);
  fresh_->clear();
}

void RunningMetrics::after_epoch(const TrainState& /*state*/) {
  interval_.clear();
  epoch_.clear();
}

}  // namespace rectool
