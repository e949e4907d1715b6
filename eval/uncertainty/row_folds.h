#pragma once

#include "eval/metrics/evaluation.h"
#include "eval/uncertainty/folds.h"

namespace rectool {

// Divides labelled rows into folds, in the order of their files. The config must outlive it.
class RowFolds {
 public:
  explicit RowFolds(const EvalConfig& config) : config_(config), folds_({config, Evaluation::Mode::kExact}) {}

  void add(const Batch& batch, const Outputs& outputs);
  FoldedMetrics measure() const;

 private:
  const EvalConfig& config_;
  Folds<Evaluation> folds_;
  uint64_t places_ = 0;
  uint64_t rows_ = 0;
  uint64_t digest_ = 0;
};

}  // namespace rectool
