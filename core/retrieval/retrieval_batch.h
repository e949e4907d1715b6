#pragma once

#include "core/model/graph.h"
#include "core/retrieval/epoch_plan.h"
#include "core/retrieval/negative_sampler.h"

namespace rectool {

// A list of numbers for each row.
struct Lists {
  std::vector<uint32_t> offsets{0};
  std::vector<uint32_t> values;

  void end_row() { offsets.push_back(values.size()); }
};

// What a SampledSoftmax needs to know of the items, by their rows in a batch.
struct Candidates {
  std::vector<float> negative_log_weights;  // The negatives are the first rows.
  Lists masked;                             // by user
  Lists own;                                // by user
  std::vector<float> target_weights;        // by own item
  Lists repeat_weights;                     // by own item
};

// One worker's part of a training step.
struct RetrievalBatch {
  Batch items;
  Batch users;  // Its keys are those of both.
  Candidates candidates;
  uint64_t events = 0;
  double weight = 0;
  // If training is at each entry of the histories, the candidates' users are some of those entries. These two lists
  // say which, and are each other's inverse.
  std::vector<uint32_t> entries_of_users;
  std::vector<uint32_t> users_of_entries;
};

// Builds the batches of one epoch. Any number of threads may call it. The arguments must outlive the object.
class RetrievalBatchBuilder {
 public:
  // If it `drops_seen` items, then a user's history is neither a target nor a negative.
  RetrievalBatchBuilder(const TowerInputs& inputs, const Histories& histories, const RetrievalHead& head,
                        bool drops_seen)
      : inputs_(inputs),
        histories_(histories),
        head_(head),
        drops_seen_(drops_seen),
        sampler_(histories, head.options.negatives) {}

  // Takes `count` of the step's examples, from `first` on. The negatives depend on the seed alone, so every worker has
  // the same.
  RetrievalBatch build(const EpochPlan& plan, const EpochPlan::Step& step, size_t first, size_t count,
                       uint64_t seed) const;

 private:
  const TowerInputs& inputs_;
  const Histories& histories_;
  RetrievalHead head_;
  bool drops_seen_;
  NegativeSampler sampler_;
};

}  // namespace rectool
