#pragma once

#include "core/data/batch_stream.h"
#include "core/train/run_context.h"

namespace rectool {

// The counts of a pass without training, over all workers.
struct ScoreTotals {
  static ScoreTotals for_schema(const Schema& schema);
  void add(const Batch& batch, const Outputs& outputs);

  uint64_t rows = 0;
  uint64_t skipped = 0;
  std::vector<uint64_t> filled;     // by slot, sparse and then dense: how many values it had
  std::vector<uint64_t> keys;       // by table: the different keys of each batch, added up
  std::vector<uint64_t> unseen;     // those of them that had no row
  std::vector<uint64_t> unmatched;  // by join: the rows whose value is not in the side file
};

// Calls `score` on each batch of this worker's rows, in the order of the files. All workers call it together.
ScoreTotals score_dataset(const WorkerContext& context, const DatasetPtr& data,
                          const std::function<const Outputs&(const Batch&)>& score);

// Replaces each count with its sum over all workers, who call it together.
void add_over_workers(Collective& group, std::vector<uint64_t>& counts);

// Every row that was assigned to a worker must have gone through a forward pass, or have been skipped as bad.
void check_row_counts(uint64_t assigned, uint64_t computed, uint64_t skipped);

// Warns of skipped rows, or fails if they are `too_many`, quoting one. All workers call it together.
void report_skipped(const WorkerContext& context, const BadRowPolicy& policy, uint64_t skipped, uint64_t read,
                    bool too_many, const BatchStream& batches);

}  // namespace rectool
