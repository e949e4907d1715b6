#pragma once

#include "cli/job/evaluate.h"
#include "cli/job/retrieval/saved_recommender.h"

namespace rectool {

// Measures the lists of a model that retrieves items, on the request's data or else on its run's validation data.
ModelEvaluation evaluate_lists(const SavedModel& model, const ListFilters& filters, Log& log);

}  // namespace rectool
