#pragma once

#include "cli/job/job.h"
#include "core/train/run_context.h"
#include "core/train/state.h"

namespace rectool {

// Gives the training data a shuffled copy if its order needs one. A new run gives the column that it has found the rows
// ordered by, and notes the copy in its state; a resumed one goes by that note. All workers call it together.
DatasetPtr shuffle_if_ordered(const DatasetPtr& data, const Job& job, const std::optional<std::string>& ordered_by,
                              TrainState& state, const WorkerContext& context);

}  // namespace rectool
