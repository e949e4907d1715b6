#pragma once

#include "core/base/log.h"
#include "core/data/data_config.h"
#include "core/data/dataset.h"
#include "core/data/split/seen_rows.h"
#include "kernels/thread_pool.h"

namespace rectool {

// Chooses that share of a dataset's rows, in a pass of its own, and leaves out any that the `parent` has trained on.
// The choice depends on the rows' values and order, but not on their format, the threads or the seed. A bad row is
// never held out, so training is what reports it.
Holdout choose_holdout(const Dataset& dataset, double share, const HoldoutRule& rule, const SeenRows& parent,
                       ThreadPool& pool, Log& log);

}  // namespace rectool
