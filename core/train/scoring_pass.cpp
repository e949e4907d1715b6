#include "core/train/scoring_pass.h"

#include <cmath>
#include <functional>

#include "core/base/signals.h"
#include "core/train/data_share.h"

namespace rectool {
namespace {

// These are one worker's counts for a pass.
struct WorkerTotals {
  uint64_t rows = 0;
  uint64_t skipped = 0;
  uint64_t position = 0;
  int64_t signal = 0;
};

}  // namespace

ScoreTotals ScoreTotals::for_schema(const Schema& schema) {
  return {.filled = std::vector<uint64_t>(schema.sparse.size() + schema.dense.size()),
          .keys = std::vector<uint64_t>(schema.tables.size()),
          .unseen = std::vector<uint64_t>(schema.tables.size()),
          .unmatched = std::vector<uint64_t>(schema.joins.size())};
}

void ScoreTotals::add(const Batch& batch, const Outputs& outputs) {
  rows += outputs.rows;
  skipped += batch->skipped();
  const size_t sparse = batch->sparse.size();
  for (size_t slot = 0; slot < filled.size(); ++slot)
    filled[slot] +=
        slot < sparse ? batch->sparse[slot].indices.size() : batch->rows - batch->dense_missing[slot - sparse];
  for (size_t join = 0; join < batch->unmatched.size(); ++join) unmatched[join] += batch->unmatched[join];
  for (size_t table = 0; table < keys.size(); ++table) {
    keys[table] += batch->keys[table].size();
    unseen[table] += outputs.unseen_keys[table];
  }
}

ScoreTotals score_dataset(const WorkerContext& context, const DatasetPtr& data,
                          const std::function<const Outputs&(const Batch&)>& score) {
  // Where all workers see the same files, rows share the work more evenly than files would.
  const bool own_files = context.cluster.data_split == DataSplit::kNone;
  const DataShare share =
      share_for_reading(data, context.batch_size, own_files ? DataSplit::kNone : DataSplit::kRows, context.group);
  ScoreTotals totals = ScoreTotals::for_schema(data->schema);
  WorkerTotals own;
  std::optional<BatchStream> batches;
  std::string failure;
  try {
    batches.emplace(share.data, share.options, context.pool);
    while (!batches->done()) {
      own.signal = stop_signal();
      if (own.signal != 0) break;
      const Batch batch = batches->next();
      own.position = batches->position();
      if (batch->records.empty()) continue;
      totals.add(batch, score(batch));
    }
  } catch (const DataError& error) {
    failure = error.what();
  }
  // All workers fail together, so that they can still save together.
  failure = context.group.first_given(failure);
  if (!failure.empty()) throw DataError("{}", failure);

  own.rows = std::exchange(totals.rows, 0);
  own.skipped = std::exchange(totals.skipped, 0);
  uint64_t assigned = 0;
  for (const WorkerTotals& part : context.group.gather_values(own)) {
    if (part.signal != 0) throw Interrupted(static_cast<int>(part.signal));
    totals.rows += part.rows;
    totals.skipped += part.skipped;
    assigned = own_files ? assigned + part.position : part.position;
  }
  check_row_counts(assigned, totals.rows, totals.skipped);
  if (totals.skipped > 0) {
    // A holdout is too small a sample to judge the files by, and training has judged them.
    const bool too_many =
        data->split != Split::kHoldout && too_many_skipped(data->bad_rows, totals.skipped, assigned, true);
    report_skipped(context, data->bad_rows, totals.skipped, assigned, too_many, *batches);
  }
  for (auto* counts : {&totals.filled, &totals.keys, &totals.unseen, &totals.unmatched})
    add_over_workers(context.group, *counts);
  return totals;
}

void add_over_workers(Collective& group, std::vector<uint64_t>& counts) {
  const Collective::Parts parts = group.gather(ByteWriter().put_array(counts).take());
  std::vector<uint64_t> addend(counts.size());
  std::ranges::fill(counts, 0);
  for (const std::string& part : parts) {
    ByteReader(part).get_into(std::span(addend));
    std::ranges::transform(counts, addend, counts.begin(), std::plus());
  }
}

void check_row_counts(uint64_t assigned, uint64_t computed, uint64_t skipped) {
  if (assigned == computed + skipped) return;
  throw ClusterError(
      "the row counts do not match: {} were assigned to workers, but {} went through a forward pass and {} were "
      "skipped\n"
      "  the workers may see different files; if they are meant to, set cluster.data_split to none",
      count_of(assigned, "row"), with_commas(computed), with_commas(skipped));
}

void report_skipped(const WorkerContext& context, const BadRowPolicy& policy, uint64_t skipped, uint64_t read,
                    bool too_many, const BatchStream& batches) {
  const std::string first = context.group.first_given(batches.first_problem());
  if (too_many) fail_on_skipped(policy, skipped, read, first);
  warn_of_skipped(context.log, skipped, read, first);
}

}  // namespace rectool
