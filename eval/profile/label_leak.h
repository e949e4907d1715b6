#pragma once

#include "core/base/log.h"
#include "eval/profile/data_profile.h"

namespace rectool {

// Warns of each feature that alone gives a label away.
void warn_of_label_leaks(const DataProfile& profile, Log& log);

}  // namespace rectool
