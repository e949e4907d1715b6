#pragma once

#include "cli/job/train_display.h"
#include "cli/job/train_plan.h"

namespace rectool {

// Runs this worker's part of a job, from its config to its finished directory. Only rank 0's result is complete.
// The run sees only that `part` of its validation data.
TrainResult train(const GivenConfig& config, IfRunExists if_run_exists, const Launch& launch, TrainDisplay& display,
                  Log& log, Part part = Part::kAll);

}  // namespace rectool
