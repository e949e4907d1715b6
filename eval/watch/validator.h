#pragma once

#include "core/checkpoint/run_directory.h"
#include "core/train/observer.h"
#include "core/train/train_config.h"
#include "eval/metrics/evaluation.h"

namespace rectool {

// Writes a validation to the log and to the run's metrics.jsonl.
void record_validation(const WorkerContext& context, const RunDirectory& run, const Validation& validation,
                       const SplitName& split, const EvalResult& result);

// Evaluates on the validation data after each epoch, and tracks the best epoch, which decides when a run stops early or
// cuts its rate.
class Validator final : public Observer {
 public:
  Validator(const WorkerContext& context, Evaluator& evaluator, const TrainConfig& train, Monitor monitor,
            const RunDirectory& run)
      : context_(context), evaluator_(evaluator), train_(train), monitor_(std::move(monitor)), run_(run) {}

  void review_epoch(TrainState& state) override;
  // Part of an epoch is measured, but cannot become the best: a resumed run must not depend on where it stopped.
  void review_early_end(TrainState& state) override;
  void after_run(const TrainState& /*state*/) override {
    warn_of_weak_result(best_signals_, "validation", context_.log);
  }

 private:
  // Gives the health signals.
  MetricValues validate(TrainState& state);
  bool improves(double value, const std::optional<Validation>& best) const;

  WorkerContext context_;
  Evaluator& evaluator_;
  const TrainConfig& train_;
  Monitor monitor_;
  const RunDirectory& run_;
  MetricValues best_signals_;
};

}  // namespace rectool
