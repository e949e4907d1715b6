#pragma once

#include "core/data/order/permutation.h"
#include "core/data/row_copier.h"
#include "eval/uncertainty/row_folds.h"

namespace rectool {

// Labelled rows in memory, to be scored again and again. Of many rows it keeps a random sample of the batches.
class KeptRows {
 public:
  using Score = std::function<const Outputs&(const Batch&)>;

  explicit KeptRows(const Schema& schema);

  void add(const Batch& batch);
  // After the last `add`. It gives the number of rows that are kept.
  size_t finish();
  // Scores the rows with the values of these slots dealt out anew among all of them.
  FoldedMetrics measure_permuted(const Names& slots, uint64_t seed, const EvalConfig& config, const Score& score) const;

 private:
  // Copies the `count` rows from `first` on.
  Batch copy(std::span<const RowOf> rows, size_t first, size_t count, const SlotPermutation& permutation) const;

  RowSpec spec_;
  Source source_;
  std::multimap<uint64_t, Batch> batches_;  // by a random rank
  size_t kept_rows_ = 0;
  Random random_{1};
  std::vector<RowOf> rows_;
};

}  // namespace rectool
