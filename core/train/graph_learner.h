#pragma once

#include "core/data/batch_stream.h"
#include "core/train/learner.h"
#include "core/train/run_context.h"
#include "core/train/train_config.h"

namespace rectool {

// Trains a graph on rows: next batch, pull, forward, backward, push.
class GraphLearner final : public Learner {
 public:
  // All workers make theirs together.
  GraphLearner(const RunContext& context, Model& model, const TrainConfig& config, DatasetPtr data, bool shuffle);

  std::string_view unit() const override { return "row"; }
  std::string describe_step() const override;
  const DataFiles& files() const override { return data_->files; }

  void start_epoch(uint64_t epoch, uint64_t position) override;
  StepResult step(uint64_t number, const TrainState& state, StageClock& clock) override;
  std::string explain_empty_epoch(const EpochTotals& totals) const override;

  bool holds_out() const override { return data_->split != Split::kAll; }
  bool skips_too_many(const EpochTotals& totals) const override;
  void check_skipped(const EpochTotals& totals, bool closing, bool finished) override;

 private:
  uint64_t steps_per_epoch() const;
  [[noreturn]] void diverge(std::string_view what, uint64_t step) const;

  RunContext context_;
  Model& model_;
  Schedule schedule_;
  uint64_t seed_;
  DatasetPtr data_;
  bool shuffle_;
  std::optional<BatchStream> batches_;
  std::optional<Batch> batch_;
};

}  // namespace rectool
