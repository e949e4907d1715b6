#pragma once

#include "cli/job/train_result.h"
#include "cli/output/report.h"
#include "eval/html/page.h"

namespace rectool {

// These three show the metrics of a model's lists beside those of the baselines.
void write_list_context(const ListContext& context, Json& json);
std::string describe_lists(const MetricValues& metrics, const ListContext& context);
void add_lists(Page& page, const TrainResult& result);

}  // namespace rectool
