#pragma once

#include "cli/job/runtime.h"
#include "cli/job/saved_model.h"

namespace rectool {

// Where there is no validation data, a sample of this size stands in. It has enough of even rare positives.
inline constexpr size_t kRowsToScoreParent = 65'536;

// Scores the parent, which the runtime has loaded, on a new run's data, and records that as epoch 0. A parent that
// falls far below the `reference` is a DataError, unless the job accepts that. All workers call it together.
Validation score_parent(const Job& job, Runtime& runtime, const DatasetPtr& data, const MetricValues& reference,
                        const RunDirectory& run, uint64_t step);

// Gives the same verdict as a warning, from a sample of the data, before anything is trained.
void warn_of_parent_drop(const SavedModel& parent, const Dataset& data, Log& log);

}  // namespace rectool
