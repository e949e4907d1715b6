#pragma once

#include <vector>

#include "core/data/batch.h"
#include "core/data/dataset.h"

namespace rectool {

// The valid rows of a spread sample, decoded.
struct RowSample {
  DatasetPtr data;  // It has only these rows.
  Batch batch;
  std::vector<size_t> run_starts;  // among the rows, and then their end

  size_t runs() const { return run_starts.size() - 1; }
};

// Takes at most about that many rows, and fewer of a wide schema. The dataset must not be standard input.
RowSample sample_rows(const Dataset& dataset, size_t max_rows = 8192);

}  // namespace rectool
