#include "eval/uncertainty/kept_rows.h"

#include "core/base/signals.h"

namespace rectool {
namespace {

constexpr size_t kMaxKeptRows = 500'000;

std::vector<RowOf> rows_of(const Batch& batch) {
  std::vector<RowOf> rows;
  for (size_t row = 0; row < batch->rows; ++row) rows.push_back({&*batch, row});
  return rows;
}

}  // namespace

KeptRows::KeptRows(const Schema& schema) : spec_(schema, true, {}) {}

Batch KeptRows::copy(std::span<const RowOf> rows, size_t first, size_t count,
                     const SlotPermutation& permutation) const {
  RowCopier copier(spec_, source_, count);
  for (size_t slot = 0; slot < spec_.schema.sparse.size(); ++slot)
    copier.copy_slot(slot, [&](size_t row) { return rows[permutation.row_for_slot(slot, first + row)]; });
  for (size_t row = 0; row < count; ++row) {
    copier.write_numbers(row, [&](size_t column) {
      return rows[permutation.row_for_number(column, first + row)].number(column, spec_.schema);
    });
    copier.copy_labels(row, rows[first + row]);
  }
  return copier.finish();
}

// The batch itself is not kept, since it holds on to the text of many others.
void KeptRows::add(const Batch& batch) {
  if (batch->rows == 0) return;
  batches_.emplace(random_.next(), copy(rows_of(batch), 0, batch->rows, {}));
  kept_rows_ += batch->rows;
  while (kept_rows_ > kMaxKeptRows && batches_.size() > 1)
    kept_rows_ -= batches_.extract(batches_.begin()).mapped()->rows;
}

size_t KeptRows::finish() {
  for (const auto& entry : batches_) std::ranges::copy(rows_of(entry.second), std::back_inserter(rows_));
  return rows_.size();
}

FoldedMetrics KeptRows::measure_permuted(const Names& slots, uint64_t seed, const EvalConfig& config,
                                         const Score& score) const {
  const SlotPermutation permutation(spec_.schema, slots, rows_.size(), seed);
  RowFolds folds(config);
  size_t first = 0;
  for (const auto& [rank, kept] : batches_) {
    if (stop_signal() != 0) throw Interrupted(stop_signal());
    const Batch batch = copy(rows_, first, kept->rows, permutation);
    folds.add(batch, score(batch));
    first += batch->rows;
  }
  return folds.measure();
}

}  // namespace rectool
