#pragma once

#include "cli/job/job.h"
#include "cli/job/train_result.h"

namespace rectool {

// These write a run's report.html. If that fails it is only a warning, so the run keeps its result or its own error.
void write_run_page(const Job& job, const TrainResult& result, Log& log);
// The verdict is the exception that is being handled.
void write_failure_page(const Job& job, const RunDirectory& run, Log& log);

}  // namespace rectool
