#pragma once

#include "cli/job/retrieval/evaluate_lists.h"
#include "eval/uncertainty/importance.h"

namespace rectool {

// Gives the column whose rows stand and fall together: that of a grouped holdout, or of a grouped metric.
std::optional<std::string> unit_column(const Job& job);

// Says what chance acts on, such as "rows" or "users".
std::string describe_units(const Job& job, const std::optional<std::string>& column);

struct Measurement {
  SplitName split;
  FoldedMetrics metrics;
};

Measurement measure_folds(const SavedModel& model, const std::optional<std::string>& unit, ListJudge::Users users,
                          Log& log);

// `groups` are lists such as "city,country". The filters are for a model that retrieves items.
std::vector<ColumnImportance> find_importance(const SavedModel& model, const Names& groups, const ListFilters& filters,
                                              Log& log);

}  // namespace rectool
