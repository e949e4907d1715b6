#pragma once

#include "core/base/recycler.h"
#include "core/data/batch.h"
#include "core/data/dataset.h"

namespace rectool {

// Decodes records of any form, and validates them. Any number of threads may call these.
Batch build_batch(const Dataset& dataset, std::vector<Record> records);
// `contents` must have its records, its first position and its windows, and nothing else yet.
Batch build_batch(const Dataset& dataset, Recycler<BatchContents>::Handle contents);

}  // namespace rectool
