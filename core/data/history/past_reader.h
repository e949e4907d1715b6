#pragma once

#include "core/data/dataset.h"
#include "core/data/history/past_rows.h"
#include "kernels/thread_pool.h"

namespace rectool {

// Makes a pass over all the rows of the files, on both sides of the dataset's holdout. Bad rows are left for training
// to report.
PastRows read_past_rows(const DatasetPtr& data, ThreadPool& pool);

// Gives the same rows with their histories. If `data` is null, so is the result.
DatasetPtr with_past(const DatasetPtr& data, std::shared_ptr<const PastRows> past);

}  // namespace rectool
