#pragma once

#include "eval/profile/data_profile.h"

namespace rectool {

// Warns of what is valid in the data but will still spoil a model, and gives a fix. `ignored` names are not typos.
void warn_of_data(const DataProfile& profile, const Names& ignored, size_t batch_size, Log& log);

}  // namespace rectool
