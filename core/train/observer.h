#pragma once

#include "core/train/learner.h"

namespace rectool {

// All that happens beside the steps themselves: progress, validation, checkpoints. Observers are called in the order
// in which they were given, on the training thread. But for `after_step` and `is_due`, all workers get each call
// together and with the same state, so it may use the Collective.
class Observer {
 public:
  Observer() = default;
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;
  virtual ~Observer() = default;

  // The stage that its time is charged to.
  virtual Stage stage() const { return Stage::kEvaluate; }

  // The state has not taken in this step yet.
  virtual void after_step(const StepResult& /*step*/, const TrainState& /*state*/) {}
  // Asked after each round; `on_due` follows a yes. `now` is in seconds, by a clock that all workers share.
  virtual bool is_due(const TrainState& /*state*/, double /*now*/) { return false; }
  virtual void on_due(TrainState& /*state*/, double /*now*/) {}
  // Of an epoch, and before anything else that is due: the last chance to change the parameters of this step.
  virtual void after_last_step(TrainState& /*state*/) {}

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
