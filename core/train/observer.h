#pragma once

#include "core/train/learner.h"

namespace rectool {

// An observer does the work beside the steps themselves, such as progress, validation and checkpoints. Observers are
// called on the training thread, in the order in which they were given. All workers get each call together and with the
// same state, so it may use the Collective. The exceptions are `after_step`, `after_round` and `is_due`.
class Observer {
 public:
  Observer() = default;
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;
  virtual ~Observer() = default;

  // The stage that its time is charged to.
  virtual Stage stage() const { return Stage::kEvaluate; }

  // The state does not include this step yet.
  virtual void after_step(const StepResult& /*step*/, const TrainState& /*state*/) {}
  // A round's counts have come in. `now` is in seconds, by a clock that all workers share.
  virtual void after_round(double /*now*/) {}
  // This is asked after each round, perhaps twice. If it says yes, `on_due` follows.
  virtual bool is_due(const TrainState& /*state*/) const { return false; }
  virtual void on_due(TrainState& /*state*/) {}
  // It is called after an epoch's last step, before anything else that is due, and may still change the parameters.
  virtual void after_last_step(TrainState& /*state*/) {}

  // The epoch's rows are used up. If this throws, a resumed run comes here again.
  virtual void review_epoch(TrainState& /*state*/) {}
  // The state has moved on to the next epoch, and says whether there will be one.
  virtual void after_epoch(const TrainState& /*state*/) {}
  // The run stops in the middle of an epoch, at `max_steps`.
  virtual void review_early_end(TrainState& /*state*/) {}
  // It is also called after an interruption, but not after a divergence.
  virtual void after_run(const TrainState& /*state*/) {}
};

}  // namespace rectool
