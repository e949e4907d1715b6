#include "core/train/trainer.h"

#include <cmath>

#include "kernels/random.h"

namespace rectool {
namespace {

// The uses of the run's seed.
enum : uint64_t { kShuffleStream, kDropoutStream };

}  // namespace

StopReason reason_to_stop(const TrainConfig& config, const TrainState& state) {
  if (config.epochs) {
    if (state.epochs >= *config.epochs) return StopReason::kEpochs;
  } else if (state.best && state.stale_epochs >= config.patience) {
    return StopReason::kEarlyStopping;
  }
  if (config.max_steps) return state.step >= *config.max_steps ? StopReason::kMaxSteps : StopReason::kNone;
  // Nothing else would ever end this run.
  return !config.epochs && state.epochs > 0 && !state.best ? StopReason::kNoValidation : StopReason::kNone;
}

Trainer::Trainer(const Engine& engine, TrainConfig config, DatasetPtr data, bool shuffle,
                 std::vector<Observer*> observers)
    : engine_(engine),
      config_(std::move(config)),
      data_(std::move(data)),
      shuffle_(shuffle),
      observers_(std::move(observers)) {
  if (config_.schedule.kind == Schedule::Kind::kLinear && !config_.schedule.steps) {
    const uint64_t by_epochs =
        config_.epochs ? *config_.epochs * ceil_div(count_records(data_), config_.batch_size) : UINT64_MAX;
    config_.schedule.steps = std::min(by_epochs, config_.max_steps.value_or(UINT64_MAX));
  }
}

template <class Call>
void Trainer::notify(const Call& call) {
  for (Observer* observer : observers_) {
    call(*observer);
    clock_.charge(observer->stage());
  }
}

void Trainer::run(TrainState& state) {
  clock_.restart();
  state.stop_reason = reason_to_stop(config_, state);
  try {
    while (state.stop_reason == StopReason::kNone) run_epoch(state);
  } catch (const Interrupted&) {
    state.stop_reason = StopReason::kInterrupted;
  }
  notify([&](Observer& observer) { observer.after_run(state); });
}

void Trainer::run_epoch(TrainState& state) {
  StreamOptions options{.batch_size = config_.batch_size, .start = state.position};
  if (shuffle_) options.shuffle_seed = substream(substream(config_.seed, kShuffleStream), state.epochs);
  BatchStream batches(data_, options, engine_.pool);
  EpochTotals& totals = state.current;

  while (!batches.done()) {
    if (engine_.stop_signal != 0) throw Interrupted();
    if (reason_to_stop(config_, state) == StopReason::kMaxSteps) {
      warn_of_skipped(engine_.log, totals.skipped, totals.trained + totals.skipped, batches.first_problem());
      notify([&](Observer& observer) { observer.review_early_end(state); });
      state.stop_reason = StopReason::kMaxSteps;
      return;
    }
    const Batch batch = batches.next();
    clock_.charge(Stage::kRead);
    step(batch, batches.progress(), state);

    state.position = batches.position();
    totals.held_out = batches.excluded();
    check_skipped(data_->bad_rows, totals.skipped, totals.trained + totals.skipped, batches.done(),
                  batches.first_problem());
    notify([&](Observer& observer) {
      if (observer.is_due(state)) observer.on_due(state);
    });
  }
  finish_epoch(state, batches);
}

void Trainer::step(const Batch& batch, double progress, TrainState& state) {
  Parameters& parameters = engine_.store.pull(batch->keys, Access::kTrain);
  clock_.charge(Stage::kPull);

  const uint64_t dropout_seed = substream(substream(config_.seed, kDropoutStream), state.step);
  const Outputs& outputs = engine_.model.forward(batch, parameters, dropout_seed);
  if (!std::isfinite(outputs.loss)) diverge("loss", batch, state);
  clock_.charge(Stage::kForward);

  engine_.model.backward();
  if (!engine_.model.gradient_is_finite()) diverge("gradient", batch, state);
  clock_.charge(Stage::kBackward);

  engine_.store.push({config_.schedule.at(state.step + 1, state.rate_cuts), outputs.weight});
  clock_.charge(Stage::kPush);

  if (outputs.weight > 0) ++state.step;
  state.rows_trained += batch->rows;
  state.current.trained += batch->rows;
  state.current.skipped += batch->skipped();
  state.current.loss += outputs.loss;
  state.current.weight += outputs.weight;
  notify([&](Observer& observer) { observer.after_step(batch, outputs, progress); });
}

void Trainer::finish_epoch(TrainState& state, const BatchStream& batches) {
  EpochTotals& totals = state.current;
  totals.held_out = batches.excluded();
  if (totals.weight == 0) {
    throw DataError("{}: nothing to train on: of {}, {} held out, {} skipped and {} of weight 0{}",
                    shown(data_->files.front()), count_of(totals.trained + totals.skipped + totals.held_out, "row"),
                    totals.held_out, totals.skipped, totals.trained,
                    totals.held_out > 0 ? "\n  set train.epochs to train on all rows" : "");
  }
  warn_of_skipped(engine_.log, totals.skipped, totals.trained + totals.skipped, batches.first_problem());

  try {
    notify([&](Observer& observer) { observer.review_epoch(state); });
  } catch (const DataError&) {
    // A bad validation row must not cost the epoch. A bad held-out row would have stopped any other run before it.
    if (data_->split == Split::kAll) notify([&](Observer& observer) { observer.after_run(state); });
    throw;
  }
  state.previous = std::exchange(totals, {});
  state.position = 0;
  ++state.epochs;
  state.stop_reason = reason_to_stop(config_, state);
  notify([&](Observer& observer) { observer.after_epoch(state); });
}

void Trainer::diverge(std::string_view what, const Batch& batch, const TrainState& state) const {
  throw DivergenceError(
      "training diverged at step {}: the {} is not finite, and that step is not saved\n  {}\n  give large dense "
      "features "
      "`transform: log1p`, lower train.optimizer.lr, or set train.clip_norm",
      state.step + 1, what, engine_.model.locate_overflow(batch, data_->schema));
}

}  // namespace rectool
