#pragma once

#include "core/checkpoint/run_directory.h"
#include "eval/html/page.h"
#include "eval/metrics/eval_config.h"

namespace rectool {

// The sections of a run's report that are drawn from its journals, and so cover all its resumes: the loss, each metric
// by epoch, and each label's ROC curve and calibration. Those are of `chosen_epoch`, or else of the last.
void add_run_charts(Page& page, const RunDirectory& run, const EvalConfig& eval, std::optional<uint64_t> chosen_epoch);

}  // namespace rectool
