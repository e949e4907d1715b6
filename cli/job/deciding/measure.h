#pragma once

#include "cli/job/retrieval/evaluate_lists.h"
#include "eval/uncertainty/importance.h"

namespace rectool {

struct Measurement {
  SplitName split;
  std::string units;  // what chance acts on, such as "rows" or "users"
  FoldedMetrics metrics;
};

// Rows with one value in the `group` column count as one unit, if the data has that column.
Measurement measure_folds(SavedModel model, Part part, const std::optional<std::string>& group, Log& log);

// `groups` are lists such as "city,country". The filters are for a model that retrieves items.
std::vector<ColumnImportance> find_importance(SavedModel model, const Names& groups, const ListFilters& filters,
                                              Log& log);

}  // namespace rectool
