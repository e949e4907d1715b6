#pragma once

#include "core/base/log.h"
#include "core/data/batch_stream.h"
#include "core/model/model.h"
#include "core/train/cluster_config.h"
#include "core/train/collective.h"

namespace rectool {

// What passes over data run on. Whoever makes one owns its parts.
struct RunContext {
  Backend& backend;
  ParameterStore& store;
  Collective& group;
  ClusterConfig cluster;
  ThreadPool& pool;
  Log& log;
  size_t batch_size;
};

// The counts of a pass without training, over all workers.
struct ScoreTotals {
  uint64_t rows = 0;
  uint64_t skipped = 0;
  std::vector<uint64_t> filled;  // by slot, sparse and then dense: how many values it had
  std::vector<uint64_t> keys;    // by table: the different keys of each batch, added up
  std::vector<uint64_t> unseen;  // those of them that had no row
};

// Predicts this worker's rows of `data`, in source order, and changes nothing. All workers call it together. A
// prediction that is not finite is an error. Scores are corrected for `negative_sample_rate`.
ScoreTotals score(const RunContext& context, Model& model, const DatasetPtr& data,
                  const std::function<void(const Batch&, const Outputs&)>& take);

// Every row that was dealt out must have gone through a forward pass, or have been skipped as bad.
void check_row_counts(uint64_t assigned, uint64_t computed, uint64_t skipped);

// Warns of skipped rows, or fails if they are `too_many`, quoting one. All workers call it together.
void report_skipped(const RunContext& context, const BadRowPolicy& policy, uint64_t skipped, uint64_t read,
                    bool too_many, const BatchStream& batches);

}  // namespace rectool
