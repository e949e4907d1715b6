#pragma once

#include "cli/job/deciding/comparison.h"
#include "cli/output/report.h"
#include "eval/html/page.h"

namespace rectool {

// Gives text such as "+0.0123 (+0.0040 to +0.0206)".
std::string with_interval(double value, const std::optional<Difference::Bounds>& interval);
Json json_of(const std::optional<Difference::Bounds>& interval);

// Sets `a`, `b`, `difference` and `verdict` in the object.
void write_comparison(const Comparison& comparison, Json& object);
// `a` and `b` are what people call the two.
TextTable tabulate(const Comparison& comparison, const std::string& a, const std::string& b);
void draw_differences(const Comparison& comparison, std::string_view title, Page& page);
// Says on what rows, and what the intervals cover.
std::string describe_method(const Comparison& comparison);

void report_comparison(const Comparison& comparison, Report& report, Page& page);
void report_importance(const std::vector<ColumnImportance>& importance, const Monitor& monitor, Report& report,
                       Page& page);

}  // namespace rectool
