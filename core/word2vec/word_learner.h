#pragma once

#include "core/train/learner.h"
#include "core/train/run_context.h"
#include "core/word2vec/block_planner.h"

namespace rectool {

// Trains word2vec. A step is a block of words: plan it, borrow its rows, run the fused kernel on them, and commit them.
// Positions, and the steps of the schedule, count the words of the text before subsampling.
class WordLearner final : public Learner {
 public:
  // All workers make theirs together. The arguments must outlive it.
  WordLearner(const RunContext& context, const Corpus& corpus, const Word2vecConfig& config, const TrainConfig& train);

  std::string_view unit() const override { return "word"; }
  std::string describe_step() const override;
  const DataFiles& files() const override { return corpus_.files(); }

  void start_epoch(uint64_t epoch, uint64_t position) override;
  StepResult step(uint64_t number, const TrainState& state, StageClock& clock) override;
  std::string explain_empty_epoch(const EpochTotals& totals) const override;

  // Counts the words that this worker has kept after subsampling.
  uint64_t words_kept() const { return words_kept_; }

 private:
  void borrow_rows(const std::array<std::vector<bool>, 2>& used);
  void borrow_for(const WordBlock& block);
  float rate_at(uint64_t position) const;
  void require_valid(uint64_t step) const;

  RunContext context_;
  const Corpus& corpus_;
  const Word2vecConfig& config_;
  Schedule schedule_;
  uint64_t seed_;
  bool shares_text_;
  size_t block_words_;
  BlockPlanner planner_;
  std::vector<Key> keys_;                    // by word
  std::array<std::vector<float*>, 2> rows_;  // by table and word; only those of the block are valid

  uint64_t epoch_ = 0;
  uint64_t position_ = 0;
  uint64_t words_kept_ = 0;
  Outputs outputs_;
};

}  // namespace rectool
