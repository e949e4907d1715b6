#pragma once

#include "core/data/dataset.h"
#include "core/data/split/seen_rows.h"
#include "core/train/collective.h"
#include "core/train/observer.h"

namespace rectool {

// Keeps a run's RowHistory up to date, from the batches that have their rows' hashes.
class RowRecorder final : public Observer {
 public:
  RowRecorder(Collective& group, RowHistory history) : group_(group), history_(std::move(history)) {}

  const SeenRows& parent() const { return history_.parent; }
  // Notes that the run trains on these files, apart from what the `holdout` spares. It may be null.
  void add_files(const DataFiles& files, const Holdout* holdout);

  Stage stage() const override { return Stage::kRead; }
  void after_step(const StepResult& step, const TrainState& state) override;

  // All workers call it together. Rank 0 gets the history of them all.
  const RowHistory& gather();

 private:
  Collective& group_;
  RowHistory history_;
  bool has_news_ = false;
};

}  // namespace rectool
