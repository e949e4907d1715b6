#pragma once

#include "core/checkpoint/run_directory.h"
#include "core/train/observer.h"
#include "core/train/train_config.h"
#include "eval/metrics/evaluation.h"

namespace rectool {

// Writes a validation to the log and to the run's metrics.jsonl.
void record_validation(const WorkerContext& context, const RunDirectory& run, const Validation& validation,
                       const Dataset& data, const EvalResult& result);

// Evaluates on the validation data after each epoch, and tracks the best epoch, which decides when a run stops early or
// cuts its rate.
class Validator final : public Observer {
 public:
  Validator(const RunContext& context, Model& model, DatasetPtr data, const TrainConfig& train, const EvalConfig& eval,
            Monitor monitor, HealthChecks& health, const RunDirectory& run);

  void review_epoch(TrainState& state) override;
  // Part of an epoch is measured, but cannot become the best: a resumed run must not depend on where it stopped.
  void review_early_end(TrainState& state) override;

 private:
  void validate(TrainState& state);
  bool improves(double value, const std::optional<Validation>& best) const;

  RunContext context_;
  Model& model_;
  DatasetPtr data_;
  const TrainConfig& train_;
  const EvalConfig& eval_;
  Monitor monitor_;
  HealthChecks& health_;
  const RunDirectory& run_;
};

}  // namespace rectool
