#pragma once

#include "cli/job/runtime.h"
#include "cli/job/saved_model.h"
#include "cli/job/settings.h"
#include "cli/launch/placement.h"
#include "eval/lists/list_test_set.h"
#include "eval/metrics/breakdown.h"

namespace rectool {

struct ModelEvaluation {
  Path checkpoint;
  size_t workers = 1;
  SplitName split;
  EvalResult overall;
  std::optional<std::string> by;
  std::vector<Segment> segments;     // Only rank 0 has them.
  std::optional<ListContext> lists;  // Only a model that retrieves items has it.
};

// Refuses a model whose run has no validation data that it has not learned from.
void require_validation_data(const SavedModel& model);

// Loads a model of labels, and lets `work` use it on the request's data, or else on its run's validation data. Batches
// have the `kept` columns. Every worker must have the same `settings`.
void with_model_and_data(const SavedModel& model, const Names& kept, const Settings& settings, const Launch& launch,
                         Log& log, const std::function<void(Runtime&, const DatasetPtr&)>& work);

// Measures a model on the request's data, or else on its run's validation data. `by` names a column, or is "file".
ModelEvaluation evaluate_model(const SavedModel& model, const std::optional<std::string>& by, const Launch& launch,
                               Log& log);

}  // namespace rectool
