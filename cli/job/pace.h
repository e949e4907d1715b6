#pragma once

#include "cli/job/job.h"
#include "core/data/dataset.h"
#include "core/train/collective.h"

namespace rectool {

// Gives the cluster config with which a graph is trained. Workers that do not see each other's latest steps need a long
// run to make up for it. So, if the data is too small for `geo` or `async` on so many workers, they exchange more
// often, or share their batches. A pace that the user has given is kept, with a warning. All workers call it together.
ClusterConfig fit_pace_to_data(const Job& job, const Dataset& train, Collective& group, Log& log);

}  // namespace rectool
