#pragma once

#include <functional>

#include "core/base/log.h"
#include "eval/metrics/eval_config.h"
#include "eval/uncertainty/difference.h"

namespace rectool {

// Slots that are permuted together.
struct ColumnGroup {
  std::string name;
  Names slots;
};

// Gives each of the data's columns, with the slots that are made from it or aligned with it. Each of the `lists`, such
// as "city,country", makes one group of its columns.
std::vector<ColumnGroup> column_groups(const Schema& schema, const Names& lists);

struct ColumnImportance {
  std::string column;
  double drop = 0;  // It is positive if the metric got worse.
  std::optional<Difference::Bounds> interval;
};

// Measures the model with those slots permuted.
using MeasurePermuted = std::function<FoldedMetrics(const Names& slots, uint64_t seed)>;

// The largest comes first.
std::vector<ColumnImportance> measure_importance(const std::vector<ColumnGroup>& groups, const Monitor& monitor,
                                                 const MeasurePermuted& measure, Log& log);

}  // namespace rectool
