#pragma once

#include "eval/profile/data_profile.h"

namespace rectool {

// Warns, each time with a fix, of what is valid in the data and will still spoil a model. `ignored` names are no slips.
void warn_of_data(const DataProfile& profile, const Names& ignored, size_t batch_size, Log& log);

}  // namespace rectool
