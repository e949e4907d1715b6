#pragma once

#include <functional>

#include "cli/job/job.h"
#include "core/checkpoint/run_directory.h"

namespace rectool {

// Runs `train`, which fills in `result`, and then writes the run's report.html, also if it has failed.
void with_run_page(const Job& job, const RunDirectory& run, const Json& result, Log& log,
                   const std::function<void()>& train);

}  // namespace rectool
