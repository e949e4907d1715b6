#pragma once

#include "core/checkpoint/run_directory.h"
#include "core/train/observer.h"
#include "core/train/run_context.h"
#include "core/train/train_config.h"

namespace rectool {

// Says whether a run has ended its epochs, and has yet to learn from its held-out rows.
bool is_refit_due(const TrainConfig& config, const TrainState& state);

// Makes a learner of the held-out rows, with that config.
using MakeLearner = std::function<std::unique_ptr<Learner>(const TrainConfig&)>;

// Goes back to the model that validation has chosen, and trains it for one pass over the held-out rows. The state's
// steps go on counting, so the result is the run's last checkpoint. It returns the signal that has stopped it, or 0;
// after a signal the state is as it was. The `observer` may be null. All workers call it together.
int refit(TrainConfig config, const RunContext& context, const MakeLearner& make_learner, const RunDirectory& run,
          Observer* observer, TrainState& state);

}  // namespace rectool
