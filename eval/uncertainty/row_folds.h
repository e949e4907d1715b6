#pragma once

#include "eval/metrics/evaluation.h"
#include "eval/uncertainty/folds.h"

namespace rectool {

// Divides labelled rows into folds, in the order of their files. The config must outlive it.
class RowFolds {
 public:
  explicit RowFolds(const EvalConfig& config) : config_(config), folds_({config, Evaluation::Mode::kExact}) {}

  // `units` is what `units_of` gave for the batch.
  void add(const Batch& batch, const Outputs& outputs, std::span<const Key> units);
  FoldedMetrics measure() const;

 private:
  const EvalConfig& config_;
  Folds<Evaluation> folds_;
  uint64_t places_ = 0;
  uint64_t rows_ = 0;
  uint64_t digest_ = 0;
};

// If the batch has a kept column, rows with one value in it are one unit. Otherwise each row is its own, and the result
// is empty.
std::vector<Key> units_of(const Batch& batch);

}  // namespace rectool
