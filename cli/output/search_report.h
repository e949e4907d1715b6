#pragma once

#include "cli/job/deciding/search.h"
#include "cli/output/report.h"
#include "eval/html/page.h"

namespace rectool {

void report_search(const SearchResult& result, const SearchDirectory& directory, Report& report, Page& page);

}  // namespace rectool
