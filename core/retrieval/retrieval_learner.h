#pragma once

#include <deque>

#include "core/retrieval/towers.h"
#include "core/train/learner.h"
#include "core/train/run_context.h"
#include "core/train/train_config.h"

namespace rectool {

// Trains towers on the events of one role. The workers share each step's examples, and the pool builds batches ahead.
class RetrievalLearner final : public Learner {
 public:
  // All of it must outlive the learner.
  struct Data {
    const TowerInputs& inputs;
    const Histories& histories;
    const DataFiles& files;
    EventRole role;
    bool drops_seen;
    // These two count the rows of the files that are not trained on.
    uint64_t skipped = 0;
    uint64_t held_out = 0;
  };

  RetrievalLearner(const RunContext& context, Towers& towers, const TrainConfig& config, const Data& data);
  ~RetrievalLearner() override { abandon_batches(); }

  std::string_view unit() const override { return "event"; }
  std::string describe_step() const override;
  const DataFiles& files() const override { return data_.files; }

  void start_epoch(uint64_t epoch, uint64_t position) override;
  StepResult step(uint64_t number, const TrainState& state, StageClock& clock) override;
  std::string explain_empty_epoch(const EpochTotals& totals) const override;

 private:
  void build_ahead();
  void abandon_batches() noexcept;

  RunContext context_;
  Towers& towers_;
  Data data_;
  RetrievalBatchBuilder builder_;
  EpochPlan::Options options_;
  uint64_t seed_;
  Schedule schedule_;

  std::optional<EpochPlan> plan_;
  size_t next_step_ = 0;
  uint64_t position_ = 0;
  std::deque<PoolJob<RetrievalBatch>> ahead_;  // from the next step on
  std::optional<RetrievalBatch> batch_;
  Outputs outputs_;
};

}  // namespace rectool
