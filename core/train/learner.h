#pragma once

#include "core/base/stopwatch.h"
#include "core/model/model.h"
#include "core/train/collective.h"
#include "core/train/state.h"

namespace rectool {

// Charges a worker's time to the stage that it is in, and keeps its status up to date.
class StageClock {
 public:
  explicit StageClock(WorkerStatus& status) : status_(status) {}

  void restart() { in_stage_.lap(); }
  void enter(Stage stage) {
    seconds_[std::exchange(stage_, stage)] += in_stage_.lap();
    status_.update([&](WorkerStatus::Snapshot& status) { status.stage = stage; });
  }
  const StageSeconds& seconds() const { return seconds_; }

 private:
  WorkerStatus& status_;
  Stopwatch in_stage_;
  Stage stage_ = Stage::kRead;
  StageSeconds seconds_;
};

// One worker's step. It is valid until the next.
struct StepResult {
  const Outputs& outputs;
  const Batch* batch = nullptr;  // word2vec has none
  uint64_t skipped = 0;
  uint64_t position = 0;  // records of the epoch used so far
  uint64_t excluded = 0;  // and held out so far
  double progress = 0;    // the share of the epoch done
  bool more_rows = false;
};

// The part of training that depends on the kind of model: what it reads, and what a step is.
class Learner {
 public:
  Learner() = default;
  Learner(const Learner&) = delete;
  Learner& operator=(const Learner&) = delete;
  virtual ~Learner() = default;

  // Names what it counts: "row" or "word".
  virtual std::string_view unit() const = 0;
  // Says, for the log, how much of a step one worker does.
  virtual std::string describe_step() const = 0;
  virtual const DataFiles& files() const = 0;

  virtual void start_epoch(uint64_t epoch, uint64_t position) = 0;
  // A worker that has run out of rows goes on with empty steps, so that nobody waits for it in vain.
  virtual StepResult step(uint64_t number, const TrainState& state, StageClock& clock) = 0;
  virtual std::string explain_empty_epoch(const EpochTotals& totals) const = 0;

  // Says whether the validation data is a part of the training files.
  virtual bool holds_out() const { return false; }
  virtual bool skips_too_many(const EpochTotals& /*totals*/) const { return false; }
  // Fails if it does, and otherwise warns of skipped rows when `closing`. All workers call it together.
  virtual void check_skipped(const EpochTotals& /*totals*/, bool /*closing*/, bool /*finished*/) {}
};

}  // namespace rectool
