#pragma once

#include "cli/job/evaluate.h"
#include "cli/job/retrieval/saved_recommender.h"

namespace rectool {

// A saved model's towers, and what their lists are tested on: the request's data or else the run's validation data.
class ListTest {
 public:
  ListTest(const SavedModel& model, const ListFilters& filters, Log& log);

  SplitName split() const { return data_ ? data_->split_name() : events_.holdout; }
  const ListTestSet& test_set() const { return test_set_; }
  FrozenTowers& towers() { return towers_; }

 private:
  DatasetPtr data_;  // It is null for held-out events.
  EventLog events_;
  Histories histories_;
  ListEvalConfig config_;
  ListTestSet test_set_;
  FrozenTowers towers_;
};

ModelEvaluation evaluate_lists(const SavedModel& model, const ListFilters& filters, Log& log);

}  // namespace rectool
