#pragma once

#include <vector>

#include "core/train/observer.h"
#include "core/train/run_context.h"
#include "core/train/scoring_pass.h"
#include "eval/metrics/health.h"

namespace rectool {

// Counts the training rows that have no match in a side file, and reports them after the first epoch.
class JoinObserver final : public Observer {
 public:
  JoinObserver(const WorkerContext& context, const Schema& schema)
      : context_(context), schema_(schema), counts_(schema.joins.size() + 1) {}

  void after_step(const StepResult& step, const TrainState& /*state*/) override {
    const BatchContents& batch = **step.batch;
    for (size_t join = 0; join < batch.unmatched.size(); ++join) counts_[join] += batch.unmatched[join];
    counts_.back() += batch.rows;
  }
  void review_epoch(TrainState& /*state*/) override { report(); }
  void review_early_end(TrainState& /*state*/) override { report(); }

 private:
  void report() {
    if (std::exchange(has_reported_, true)) return;
    add_over_workers(context_.group, counts_);
    warn_of_unmatched(schema_, std::span(counts_).first(schema_.joins.size()), counts_.back(), "training",
                      context_.log);
  }

  WorkerContext context_;
  const Schema& schema_;
  std::vector<uint64_t> counts_;  // by join, and then of all rows
  bool has_reported_ = false;
};

}  // namespace rectool
