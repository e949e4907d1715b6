#pragma once

#include "core/model/model.h"
#include "core/train/stages.h"
#include "core/train/state.h"

namespace rectool {

// Thrown out of a long pass when the user has asked the run to stop.
struct Interrupted : std::exception {};

// All that happens beside the steps themselves: progress, validation, checkpoints. Observers are called in the order
// in which they were given, on the training thread.
class Observer {
 public:
  Observer() = default;
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;
  virtual ~Observer() = default;

  // The stage that its time is charged to.
  virtual Stage stage() const { return Stage::kEvaluate; }

  // `progress` is the share of the epoch done.
  virtual void after_step(const Batch& /*batch*/, const Outputs& /*outputs*/, double /*progress*/) {}
  // Asked after each step; `on_due` follows a yes.
  virtual bool is_due(const TrainState& /*state*/) { return false; }
  virtual void on_due(const TrainState& /*state*/) {}

  // The epoch's rows are used up. If this throws, a resumed run comes here again.
  virtual void review_epoch(TrainState& /*state*/) {}
  // The state has moved on to the next epoch, and says whether there will be one.
  virtual void after_epoch(const TrainState& /*state*/) {}
  // The run stops in the middle of an epoch, at `max_steps`.
  virtual void review_early_end(TrainState& /*state*/) {}
  // Also after an interruption; not after a divergence.
  virtual void after_run(const TrainState& /*state*/) {}
};

}  // namespace rectool
