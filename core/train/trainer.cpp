#include "core/train/trainer.h"

#include <cmath>
#include <numeric>

#include "core/data/files.h"
#include "kernels/random.h"

namespace rectool {
namespace {

// The uses of the run's seed.
enum : uint64_t { kShuffleStream, kDropoutStream };

}  // namespace

// One worker's round.
struct Trainer::Tally {
  uint64_t rows = 0;  // that went through the forward pass
  uint64_t skipped = 0;
  double loss = 0;
  double weight = 0;
  uint64_t position = 0;
  uint64_t excluded = 0;
  double seconds = 0;
  int32_t more_rows = 0;
  int32_t signal = 0;
};

StopReason reason_to_stop(const TrainConfig& config, const TrainState& state) {
  if (config.epochs) {
    if (state.epochs >= *config.epochs) return StopReason::kEpochs;
  } else if (state.best && state.stale_epochs >= config.patience) {
    return StopReason::kEarlyStopping;
  }
  if (config.max_steps) return state.step >= *config.max_steps ? StopReason::kMaxSteps : StopReason::kNone;
  // Nothing else would ever end this run.
  const bool monitored = state.best || (state.latest && state.latest->monitored);
  return !config.epochs && state.epochs > 0 && !monitored ? StopReason::kNoValidation : StopReason::kNone;
}

Trainer::Trainer(const Engine& engine, TrainConfig config, DatasetPtr data, bool shuffle,
                 std::vector<Observer*> observers)
    : engine_(engine), config_(config), data_(std::move(data)), shuffle_(shuffle), observers_(std::move(observers)) {
  if (config_.schedule.kind == Schedule::Kind::kLinear && !config_.schedule.steps) {
    config_.schedule.steps = std::min(config_.max_steps.value_or(UINT64_MAX),
                                      config_.epochs ? *config_.epochs * steps_per_epoch() : UINT64_MAX);
  }
  if (engine.cluster.data_split == DataSplit::kFiles) split_ = "files";
  if (engine.cluster.data_split == DataSplit::kNone) {
    const std::vector<uint64_t> digests = engine.group.gather_values(digest_of(identify(data_->files)));
    if (digests.size() > 1 && std::ranges::count(digests, digests.front()) == std::ssize(digests)) {
      engine.log.warn("repeated_file",
                      "all workers have the same data, so each row counts {} times; set cluster.data_split to rows",
                      digests.size());
    }
    split_ = fmt::format("none {:016x}", std::accumulate(digests.begin(), digests.end(), uint64_t{0}, substream));
  }
}

Share Trainer::own_share() const {
  return share_of(data_, config_.batch_size, engine_.cluster.mode == ClusterMode::kSync, engine_.cluster.data_split,
                  engine_.group.rank(), engine_.group.size());
}

uint64_t Trainer::steps_per_epoch() const {
  if (engine_.cluster.data_split == DataSplit::kRows) {
    return engine_.group.gather_values(engine_.group.leads() ? ceil_div(count_records(data_), config_.batch_size) : 0)
        .front();
  }
  const Share share = own_share();
  const std::vector<uint64_t> batches =
      engine_.group.gather_values<uint64_t>(ceil_div(count_records(share.data), share.options.batch_size));
  return engine_.cluster.mode == ClusterMode::kSync ? std::ranges::max(batches)
                                                    : std::accumulate(batches.begin(), batches.end(), uint64_t{0});
}

void Trainer::enter(Stage stage) {
  stages_[std::exchange(stage_, stage)] += in_stage_.lap();
  engine_.group.status().update([&](WorkerStatus::Snapshot& status) { status.stage = stage; });
}

template <class Call>
void Trainer::notify(const Call& call) {
  for (Observer* observer : observers_) {
    enter(observer->stage());
    call(*observer);
  }
}

void Trainer::run(TrainState& state) {
  in_stage_.lap();
  state.stop_reason = reason_to_stop(config_, state);
  try {
    // An earlier run may have taken its last step and then been stopped.
    if (state.stop_reason == StopReason::kMaxSteps && state.position() > 0 &&
        (!state.latest || state.latest->step != state.step)) {
      review(&Observer::review_early_end, state);
    }
    while (state.stop_reason == StopReason::kNone) run_epoch(state);
  } catch (const Interrupted& interrupted) {
    signal_ = interrupted.signal;
    state.stop_reason = StopReason::kInterrupted;
  }
  notify([&](Observer& observer) { observer.after_run(state); });
  enter(Stage::kWait);
}

void Trainer::run_epoch(TrainState& state) {
  enter(Stage::kRead);
  Share share = own_share();
  share.options.start = starting_position(state);
  if (shuffle_) share.options.shuffle_seed = substream(substream(config_.seed, kShuffleStream), state.epochs);
  BatchStream batches(share.data, share.options, engine_.pool);

  for (more_rows_ = true;;) {
    engine_.group.post(ByteWriter().put(train_round(batches, state)).take(), Collective::To::kAll);
    ++open_rounds_;
    absorb(engine_.cluster.max_lead, state);
    if (!has_decision(state)) continue;

    absorb(0, state);
    const bool closing = !more_rows_ || signal_ != 0 || reason_to_stop(config_, state) == StopReason::kMaxSteps;
    check_rows(state, batches, closing);
    notify([&](Observer& observer) {
      if (observer.is_due(state, agreed_time_)) observer.on_due(state, agreed_time_);
    });
    if (closing) break;
  }

  enter(Stage::kWait);
  engine_.store.drain();
  if (!more_rows_) return finish_epoch(state);
  if (signal_ != 0) throw Interrupted(signal_);
  review(&Observer::review_early_end, state);
  state.stop_reason = StopReason::kMaxSteps;
}

// Only a place among all the rows means the same on every cluster.
uint64_t Trainer::starting_position(TrainState& state) const {
  const bool shared = engine_.cluster.data_split == DataSplit::kRows;
  const size_t readers = shared ? 1 : engine_.group.size();

  if (state.positions.size() != readers || state.split != split_) {
    if (state.position() > 0) {
      engine_.log.warn("epoch_restarted",
                       "epoch {} starts again, since its rows were split among the workers in another way",
                       state.epochs + 1);
    }
    state.positions.assign(readers, 0);
    state.split = split_;
    state.current = {};
  }
  return state.positions[shared ? 0 : engine_.group.rank()];
}

// A worker that has run out of rows goes on with empty batches, so that nobody waits for it in vain.
Trainer::Tally Trainer::train_round(BatchStream& batches, const TrainState& state) {
  const uint64_t step = expected_step(state) + 1;
  enter(Stage::kRead);
  const Batch batch = batches.next();
  const Batch* following = batches.peek();

  enter(Stage::kPull);
  Parameters& parameters = engine_.store.pull(batch->keys, Access::kTrain);
  if (following != nullptr) engine_.store.expect((*following)->keys);

  enter(Stage::kForward);
  const Outputs& outputs =
      engine_.model.forward(batch, parameters, substream(substream(config_.seed, kDropoutStream), step));
  if (!std::isfinite(outputs.loss)) diverge("loss", batch, step);

  enter(Stage::kBackward);
  engine_.model.backward();
  if (!engine_.model.gradient_is_finite()) diverge("gradient", batch, step);

  enter(Stage::kPush);
  engine_.store.push({config_.schedule.at(step, state.rate_cuts), outputs.weight});

  notify([&](Observer& observer) { observer.after_step(batch, outputs, batches.progress()); });
  return {.rows = outputs.rows,
          .skipped = batch->skipped(),
          .loss = outputs.loss,
          .weight = outputs.weight,
          .position = batches.position(),
          .excluded = batches.excluded(),
          .seconds = since_start_.seconds(),
          .more_rows = batches.done() ? 0 : 1,
          .signal = engine_.stop_signal};
}

void Trainer::absorb(size_t rounds_left_open, TrainState& state) {
  enter(Stage::kWait);
  for (; open_rounds_ > rounds_left_open; --open_rounds_) {
    const std::vector<Tally> tallies = Collective::values_of<Tally>(engine_.group.collect());
    EpochTotals& totals = state.current;
    uint64_t updates = 0;
    more_rows_ = false;
    for (const Tally& tally : tallies) {
      state.rows_trained += tally.rows;
      totals.trained += tally.rows;
      totals.skipped += tally.skipped;
      totals.loss += tally.loss;
      totals.weight += tally.weight;
      updates += tally.weight > 0 ? 1 : 0;
      more_rows_ = more_rows_ || tally.more_rows != 0;
      signal_ = std::max(signal_, tally.signal);
    }
    totals.held_out = 0;
    for (size_t reader = 0; reader < state.positions.size(); ++reader) {
      state.positions[reader] = tallies[reader].position;
      totals.held_out += tallies[reader].excluded;
    }
    state.step += engine_.cluster.mode == ClusterMode::kSync ? std::min<uint64_t>(updates, 1) : updates;
    agreed_time_ = tallies.front().seconds;
  }
  engine_.group.status().update([&](WorkerStatus::Snapshot& status) { status.step = state.step; });
}

uint64_t Trainer::expected_step(const TrainState& state) const {
  return state.step + open_rounds_ * engine_.group.size();
}

bool Trainer::has_decision(const TrainState& state) const {
  const EpochTotals& totals = state.current;
  return !more_rows_ || signal_ != 0 || expected_step(state) >= config_.max_steps.value_or(UINT64_MAX) ||
         too_many_skipped(data_->bad_rows, totals.skipped, totals.trained + totals.skipped, false) ||
         std::ranges::any_of(observers_, [&](Observer* observer) { return observer->is_due(state, agreed_time_); });
}

void Trainer::check_rows(const TrainState& state, const BatchStream& batches, bool closing) {
  const EpochTotals& totals = state.current;
  const uint64_t read = totals.trained + totals.skipped;
  check_books(state.position(), totals.trained, totals.skipped);
  const bool too_many = too_many_skipped(data_->bad_rows, totals.skipped, read, !more_rows_);
  if (totals.skipped > 0 && (too_many || closing))
    report_skipped(engine_, data_->bad_rows, totals.skipped, read, too_many, batches);
}

// Bad validation data must not cost the training. A bad held-out row is the training data's, and fails the run as any
// other.
void Trainer::review(void (Observer::*hook)(TrainState&), TrainState& state) {
  try {
    notify([&](Observer& observer) { (observer.*hook)(state); });
  } catch (const DataError&) {
    if (data_->split == Split::kAll) notify([&](Observer& observer) { observer.after_run(state); });
    throw;
  }
}

void Trainer::finish_epoch(TrainState& state) {
  EpochTotals& totals = state.current;
  if (totals.weight == 0) {
    throw DataError("{}: nothing to train on: of {}, {} held out, {} skipped and {} of weight 0{}",
                    shown(data_->files.front()), count_of(totals.trained + totals.skipped + totals.held_out, "row"),
                    totals.held_out, totals.skipped, totals.trained,
                    totals.held_out > 0 ? "\n  set train.epochs, and data.holdout to 0, to train on all rows" : "");
  }
  review(&Observer::review_epoch, state);
  state.previous = std::exchange(totals, {});
  state.positions.clear();
  ++state.epochs;
  state.stop_reason = reason_to_stop(config_, state);
  notify([&](Observer& observer) { observer.after_epoch(state); });
  if (signal_ != 0 && state.stop_reason == StopReason::kNone) throw Interrupted(signal_);
}

void Trainer::diverge(std::string_view what, const Batch& batch, uint64_t step) const {
  throw DivergenceError(
      "training diverged at step {}: the {} is not finite, and that step is not saved\n  {}\n  give large dense "
      "features "
      "`transform: log1p`, lower train.optimizer.lr, or set train.clip_norm",
      step, what, engine_.model.locate_overflow(batch, data_->schema));
}

}  // namespace rectool
