#pragma once

#include "cli/job/job.h"
#include "eval/profile/data_profile.h"

namespace rectool {

// The job's config with the sizes that its data needs, and with the profile and the warnings as comments. It replaces
// only a file that it wrote.
void write_commented_config(const Path& path, const DataProfile& profile, const Job& job, const Log& log);

}  // namespace rectool
