#pragma once

#include "core/data/dataset.h"
#include "core/train/run_context.h"

namespace rectool {

struct Admission {
  DatasetPtr data;                  // whose batches name only admitted keys
  std::vector<double> rare_shares;  // by table: the share of the data's values that are left out
};

// Applies `min_count`, by counting the keys in a pass of its own. A key that has a row already is admitted however
// rare. Counting as training goes would save the pass, but would admit every key after that many epochs, and the
// counts would have to be sharded, saved and merged like parameters. All workers call it together.
Admission admit_common_keys(const RunContext& context, const DatasetPtr& data);

}  // namespace rectool
