#pragma once

#include <functional>
#include <span>

#include "core/data/batch.h"
#include "core/data/dataset.h"
#include "kernels/thread_pool.h"

namespace rectool {

// All that a holdout may depend on.
struct RowFacts {
  bool is_valid = false;
  float label = 0;  // the first
  uint64_t hash = 0;
  double time = kNoTime;
  Key group = 0;
};

// Decodes every record, and calls visit(file, facts) for one block after the other. A row's group is its value in
// `group_column`, if that is not empty.
void scan_rows(const Dataset& dataset, const std::string& group_column, ThreadPool& pool,
               const std::function<void(size_t, std::span<const RowFacts>)>& visit);

}  // namespace rectool
