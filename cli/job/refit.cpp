#include "cli/job/refit.h"

#include "cli/job/shuffling.h"
#include "core/train/admission.h"
#include "core/train/graph_learner.h"
#include "core/train/trainer.h"

namespace rectool {
namespace {

void load_best(const Job& job, const RunContext& context, const RunDirectory& run, const TrainState& state) {
  if (state.result_step() == state.step) return;
  if (context.group.is_leader())
    Checkpoint(run.checkpoint_path(state.result_step()))
        .load_for_training(context.store, job.train.optimizers, state.step);
  context.store.share_imported();
}

}  // namespace

bool is_refit_due(const TrainConfig& config, const TrainState& state) {
  const bool has_ended = state.stop_reason == StopReason::kEpochs || state.stop_reason == StopReason::kEarlyStopping ||
                         state.stop_reason == StopReason::kNoValidation;
  return config.refit && !state.refit && has_ended && state.previous.held_out > 0;
}

int refit(const Job& job, Runtime& runtime, const Dataset& train, const RunDirectory& run, RowRecorder& rows,
          TrainState& state) {
  const RunContext& context = runtime.context();
  context.log.info("refitting: one pass over the {} held out", count_of(state.previous.held_out, "row"));
  load_best(job, context, run, state);

  auto held_out = std::make_shared<Dataset>(train);
  held_out->split = Split::kHoldout;
  TrainConfig config = job.train;
  config.epochs = 1;
  config.max_steps.reset();
  // A linear schedule has reached zero, so this pass has one of its own.
  if (config.schedule.kind == Schedule::Kind::kLinear) config.schedule.steps.reset();
  const DatasetPtr data =
      shuffle_if_ordered(admit_common_keys(context, held_out).data, job, std::nullopt, state, context);
  GraphLearner learner(context, runtime.model(), config, data, job.data.shuffle != Shuffle::kNone);
  Trainer trainer(context, config, learner, {&rows});
  TrainState pass{.step = state.step, .first_step = state.step, .rate_cuts = state.rate_cuts};
  trainer.run(pass);
  if (pass.stop_reason == StopReason::kInterrupted) return trainer.signal();

  rows.add_files(train.files, nullptr);
  state.refit = {state.result_step(), state.step, pass.rows_trained};
  state.step = pass.step;
  state.rows_trained += pass.rows_trained;
  return 0;
}

}  // namespace rectool
