#pragma once

#include "cli/job/job.h"
#include "cli/output/report.h"
#include "eval/html/page.h"
#include "eval/profile/data_profile.h"

// A data profile as `check-data` shows it.
namespace rectool {

// Adds `slots` and `memory` to the JSON, and their tables to the text and the page.
void report_profile(const DataProfile& profile, const Job& job, Report& report, Page& page);

// Gives text such as "4,211 distinct; 1.5 per row, at most 3".
std::string describe_values(const ColumnProfile& column, const DataProfile& profile);

}  // namespace rectool
