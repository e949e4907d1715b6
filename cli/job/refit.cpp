#include "cli/job/refit.h"

#include "core/train/trainer.h"

namespace rectool {
namespace {

void load_best(const Optimizers& optimizers, const RunContext& context, const RunDirectory& run,
               const TrainState& state) {
  if (state.result_step() == state.step) return;
  if (context.group.is_leader())
    Checkpoint(run.checkpoint_path(state.result_step())).load_for_training(context.store, optimizers, state.step);
  context.store.share_imported();
}

}  // namespace

bool is_refit_due(const TrainConfig& config, const TrainState& state) {
  const bool has_ended = state.stop_reason == StopReason::kEpochs || state.stop_reason == StopReason::kEarlyStopping ||
                         state.stop_reason == StopReason::kNoValidation;
  return config.refit && !state.refit && has_ended && state.previous.held_out > 0;
}

int refit(TrainConfig config, const RunContext& context, const MakeLearner& make_learner, const RunDirectory& run,
          Observer* observer, TrainState& state) {
  context.log.info("refitting: one pass over the {} held out", count_of(state.previous.held_out, "row"));
  load_best(config.optimizers, context, run, state);

  config.epochs = 1;
  config.max_steps.reset();
  // A linear schedule has reached zero, so this pass has one of its own.
  if (config.schedule.kind == Schedule::Kind::kLinear) config.schedule.steps.reset();
  const std::unique_ptr<Learner> learner = make_learner(config);
  Trainer trainer(context, config, *learner, observer != nullptr ? std::vector{observer} : std::vector<Observer*>());
  TrainState pass{.step = state.step, .first_step = state.step, .rate_cuts = state.rate_cuts};
  trainer.run(pass);
  if (pass.stop_reason == StopReason::kInterrupted) return trainer.signal();

  state.refit = {state.result_step(), state.step, pass.rows_trained};
  state.step = pass.step;
  state.rows_trained += pass.rows_trained;
  return 0;
}

}  // namespace rectool
