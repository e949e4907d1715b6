#pragma once

#include "cli/job/runtime.h"
#include "core/checkpoint/run_directory.h"
#include "core/train/row_recorder.h"

namespace rectool {

// Says whether a run has ended its epochs, and has yet to learn from its held-out rows.
bool is_refit_due(const TrainConfig& config, const TrainState& state);

// Goes back to the model that validation has chosen, and trains it for one pass over the held-out side of `train`. The
// state's steps go on counting, so the result is the run's last checkpoint. It returns the signal that has stopped it,
// or 0; after a signal the state is as it was. All workers call it together.
int refit(const Job& job, Runtime& runtime, const Dataset& train, const RunDirectory& run, RowRecorder& rows,
          TrainState& state);

}  // namespace rectool
