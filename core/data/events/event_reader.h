#pragma once

#include "core/base/log.h"
#include "core/data/dataset.h"
#include "core/data/events/event_log.h"
#include "kernels/thread_pool.h"

namespace rectool {

// Opens files of events for their user, item, time and weight. The side files are not joined to each row.
DatasetPtr open_events(const std::vector<Path>& patterns, const DataConfig& config);
// Opens events that a model is applied to. They need no weight, and no time.
DatasetPtr open_other_events(const std::vector<Path>& patterns, DataConfig config);

// Reads all the rows of such a dataset. One without a user or an item is skipped, with a warning. The `holdout` may be
// null.
EventLog read_events(const DatasetPtr& data, const Holdout* holdout, ThreadPool& pool, Log& log);

}  // namespace rectool
