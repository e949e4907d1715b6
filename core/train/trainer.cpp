#include "core/train/trainer.h"

#include <numeric>

#include "core/base/machine.h"
#include "core/base/signals.h"
#include "core/train/scoring_pass.h"
#include "kernels/random.h"

namespace rectool {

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
  if (config.max_steps) return state.own_steps() >= *config.max_steps ? StopReason::kMaxSteps : StopReason::kNone;
  // Nothing else would ever end this run.
  const bool monitored = state.best || (state.latest && state.latest->monitored);
  return !config.epochs && state.epochs > 0 && !monitored ? StopReason::kNoValidation : StopReason::kNone;
}

Trainer::Trainer(const RunContext& context, const TrainConfig& config, Learner& learner,
                 std::vector<Observer*> observers)
    : context_(context),
      config_(config),
      learner_(learner),
      observers_(std::move(observers)),
      clock_(context.group.status()) {
  if (context.cluster.data_split == DataSplit::kFiles) split_ = "files";
  if (context.cluster.data_split == DataSplit::kNone) {
    const std::vector<uint64_t> digests = context.group.gather_values(digest_of(learner.files()));
    if (digests.size() > 1 && std::ranges::count(digests, digests.front()) == std::ssize(digests)) {
      context.log.warn("repeated_file",
                       "all workers have the same data, so each row counts {} times; set cluster.data_split to rows",
                       digests.size());
    }
    split_ = fmt::format("none {:016x}", std::accumulate(digests.begin(), digests.end(), uint64_t{0}, substream));
  }
}

template <class Call>
void Trainer::notify(const Call& call) {
  for (Observer* observer : observers_) {
    clock_.enter(observer->stage());
    call(*observer);
  }
}

void Trainer::run(TrainState& state) {
  clock_.restart();
  state.stop_reason = reason_to_stop(config_, state);
  try {
    // An earlier run may have taken its last step and then been stopped.
    if (state.stop_reason == StopReason::kMaxSteps && state.position() > 0 &&
        (!state.latest || state.latest->step != state.step)) {
      review(&Observer::review_early_end, state);
    }
    while (state.stop_reason == StopReason::kNone) run_epoch(state);
  } catch (const WaitInterrupted& interrupted) {
    // The others may be in the middle of a step that this worker has no rows for.
    if (context_.group.size() > 1)
      throw ClusterError("stopped while waiting for data, so nothing was saved after the last checkpoint");
    collect_tallies(0, state);
    context_.store.drain();
    signal_ = interrupted.signal;
    state.stop_reason = StopReason::kInterrupted;
  } catch (const Interrupted& interrupted) {
    signal_ = interrupted.signal;
    state.stop_reason = StopReason::kInterrupted;
  }
  notify([&](Observer& observer) { observer.after_run(state); });
  clock_.enter(Stage::kWait);
}

ResourceUse Trainer::resources_so_far() const {
  const Traffic traffic = context_.group.traffic();
  const double seconds = since_start_.seconds();
  return {cpu_seconds(), traffic.sent + traffic.received, seconds, seconds - context_.pool.shared_seconds(),
          context_.pool.reader_seconds()};
}

void Trainer::run_epoch(TrainState& state) {
  clock_.enter(Stage::kRead);
  const ResourceUse before = resources_so_far();
  learner_.start_epoch(state.epochs, starting_position(state));

  for (more_rows_ = true;;) {
    context_.group.post(ByteWriter().put(train_round(state)).take(), Collective::To::kAll);
    ++rounds_in_flight_;
    collect_tallies(context_.cluster.max_lead, state);
    if (!has_decision(state)) continue;

    collect_tallies(0, state);
    const bool closing = !more_rows_ || signal_ != 0 || reason_to_stop(config_, state) == StopReason::kMaxSteps;
    check_row_counts(state.position(), state.current.trained, state.current.skipped);
    learner_.check_skipped(state.current, closing, !more_rows_);
    if (!more_rows_) notify([&](Observer& observer) { observer.after_last_step(state); });
    notify([&](Observer& observer) {
      if (observer.is_due(state)) observer.on_due(state);
    });
    if (closing) break;
  }

  clock_.enter(Stage::kWait);
  context_.store.drain();
  const ResourceUse after = resources_so_far();
  resource_use_.cpu_seconds += after.cpu_seconds - before.cpu_seconds;
  resource_use_.bytes_moved += after.bytes_moved - before.bytes_moved;
  resource_use_.seconds += after.seconds - before.seconds;
  resource_use_.serial_seconds += after.serial_seconds - before.serial_seconds;
  resource_use_.reader_seconds += after.reader_seconds - before.reader_seconds;
  if (!more_rows_) return finish_epoch(state);
  if (signal_ != 0) throw Interrupted(signal_);
  review(&Observer::review_early_end, state);
  state.stop_reason = StopReason::kMaxSteps;
}

// Only a place among all the rows means the same on every cluster.
uint64_t Trainer::starting_position(TrainState& state) const {
  const bool shared = context_.cluster.data_split == DataSplit::kRows;
  const size_t readers = shared ? 1 : context_.group.size();

  if (state.positions.size() != readers || state.split != split_) {
    if (state.position() > 0) {
      context_.log.warn("epoch_restarted",
                        "epoch {} starts again, since its rows were split among the workers in another way",
                        state.epochs + 1);
    }
    state.positions.assign(readers, 0);
    state.split = split_;
    state.current = {};
  }
  return state.positions[shared ? 0 : context_.group.rank()];
}

Trainer::Tally Trainer::train_round(const TrainState& state) {
  const StepResult step = learner_.step(expected_step(state) + 1, state, clock_);
  notify([&](Observer& observer) { observer.after_step(step, state); });
  return {.rows = step.outputs.rows,
          .skipped = step.skipped,
          .loss = step.outputs.loss,
          .weight = step.outputs.weight,
          .position = step.position,
          .excluded = step.excluded,
          .seconds = since_start_.seconds(),
          .more_rows = step.more_rows ? 1 : 0,
          .signal = stop_signal()};
}

void Trainer::collect_tallies(size_t rounds_left_in_flight, TrainState& state) {
  clock_.enter(Stage::kWait);
  for (; rounds_in_flight_ > rounds_left_in_flight; --rounds_in_flight_) {
    const std::vector<Tally> tallies = Collective::values_of<Tally>(context_.group.collect());
    EpochTotals& totals = state.current;
    more_rows_ = false;
    for (const Tally& tally : tallies) {
      state.rows_trained += tally.rows;
      totals.trained += tally.rows;
      totals.skipped += tally.skipped;
      totals.loss += tally.loss;
      totals.weight += tally.weight;
      more_rows_ = more_rows_ || tally.more_rows != 0;
      signal_ = std::max(signal_, tally.signal);
    }
    totals.held_out = 0;
    for (size_t reader = 0; reader < state.positions.size(); ++reader) {
      state.positions[reader] = tallies[reader].position;
      totals.held_out += tallies[reader].excluded;
    }
    state.step += count_updates(tallies);
    for (Observer* observer : observers_) observer->after_round(tallies.front().seconds);
  }
  context_.group.status().update([&](WorkerStatus::Snapshot& status) { status.step = state.step; });
}

uint64_t Trainer::count_updates(const std::vector<Tally>& tallies) const {
  std::vector<bool> has_trained(context_.cluster.updates_per_round(tallies.size()));
  for (size_t rank = 0; rank < tallies.size(); ++rank) {
    if (tallies[rank].weight > 0) has_trained[team_of(rank, tallies.size(), has_trained.size())] = true;
  }
  return std::ranges::count(has_trained, true);
}

uint64_t Trainer::expected_step(const TrainState& state) const {
  return state.step + rounds_in_flight_ * context_.cluster.updates_per_round(context_.group.size());
}

bool Trainer::has_decision(const TrainState& state) const {
  return !more_rows_ || signal_ != 0 ||
         expected_step(state) - state.first_step >= config_.max_steps.value_or(UINT64_MAX) ||
         learner_.skips_too_many(state.current) ||
         std::ranges::any_of(observers_, [&](Observer* observer) { return observer->is_due(state); });
}

// Bad validation data must not cost the training. A bad held-out row is the training data's, and fails the run as any
// other.
void Trainer::review(void (Observer::*hook)(TrainState&), TrainState& state) {
  try {
    notify([&](Observer& observer) { (observer.*hook)(state); });
  } catch (const DataError&) {
    if (!learner_.holds_out()) notify([&](Observer& observer) { observer.after_run(state); });
    throw;
  }
}

void Trainer::finish_epoch(TrainState& state) {
  EpochTotals& totals = state.current;
  if (totals.weight == 0) throw DataError("{}", learner_.explain_empty_epoch(totals));
  review(&Observer::review_epoch, state);
  state.previous = std::exchange(totals, {});
  state.positions.clear();
  ++state.epochs;
  state.stop_reason = reason_to_stop(config_, state);
  notify([&](Observer& observer) { observer.after_epoch(state); });
  if (signal_ != 0 && state.stop_reason == StopReason::kNone) throw Interrupted(signal_);
}

}  // namespace rectool
