#pragma once

#include "cli/job/job.h"
#include "core/data/order/row_sample.h"
#include "core/train/run_context.h"
#include "core/train/state.h"

namespace rectool {

// Gives the training data a shuffled copy if its order needs one. A new run judges that by the `sample`, and notes it
// in its state; a resumed one has no sample. All workers call it together.
DatasetPtr shuffle_if_ordered(const DatasetPtr& data, const Job& job, const RowSample* sample, TrainState& state,
                              const WorkerContext& context);

}  // namespace rectool
