#pragma once

#include "cli/job/data_check.h"
#include "cli/output/report.h"
#include "eval/html/page.h"

namespace rectool {

// `ok` is the command's verdict, which may be stricter than the check's.
void report_check(const DataCheck& check, const Job& job, bool ok, const Log& log, Report& report, Page& page);

// Gives "FILE:LINE: message".
std::string describe(const DataErrorReport& error);

}  // namespace rectool
