#include "core/checkpoint/checkpointer.h"

namespace rectool {

Checkpointer::Checkpointer(const RunContext& context, const RunDirectory& run, const Schema& schema, JobRecord job,
                           JobFiles data, const TrainConfig& config, const TrainState& start, RowRecorder* rows,
                           StoredEvents* events)
    : context_(context),
      run_(run),
      schema_(schema),
      job_(std::move(job)),
      data_(std::move(data)),
      config_(config),
      rows_(rows),
      events_(events),
      saved_step_(start.step) {
  if (context.group.is_leader()) {
    for (const uint64_t step : run.checkpoint_steps()) kept_steps_.insert(step);
  }
  if (start.own_steps() > 0) note_saved(start.step);
}

void Checkpointer::after_round(double now) {
  now_ = now;
  if (!period_start_) period_start_ = now;
  // A commit that has failed ends the run now, and not after another period of work.
  if (committing_.valid() && committing_.wait_for(std::chrono::seconds(0)) == std::future_status::ready)
    wait_for_commit();
}

bool Checkpointer::is_due(const TrainState& state) const {
  return config_.checkpoint_every.has_passed(state.step, saved_step_, now_ - period_start_.value_or(now_));
}

void Checkpointer::on_due(TrainState& state) {
  context_.store.drain();
  save(state);
}

// Below this size rank 0 takes about a second, and one file is easier for other programs to read.
bool Checkpointer::wants_parts() const {
  constexpr size_t kMinBytesForParts = size_t{256} << 20;
  ParameterStore& store = context_.store;
  if (store.part_servers() == nullptr) return false;
  if (context_.cluster.checkpoint_parts) return *context_.cluster.checkpoint_parts;
  size_t bytes = 0;
  for (size_t table = 0; table < store.layout().tables.size(); ++table)
    bytes += store.row_count(table) * (2 * sizeof(uint64_t) + store.row_floats(table) * sizeof(float));
  return bytes >= kMinBytesForParts;
}

void Checkpointer::after_run(const TrainState& state) {
  save(state);
  wait_for_commit();
}

void Checkpointer::wait_for_commit() {
  if (committing_.valid()) committing_.get();
}

void Checkpointer::save(const TrainState& state) {
  const RowHistory* history = rows_ != nullptr ? &rows_->gather() : nullptr;
  if (context_.group.is_leader()) write_and_commit(state, history);
  context_.group.barrier();
  note_saved(state.step);
}

void Checkpointer::write_and_commit(const TrainState& state, const RowHistory* history) {
  wait_for_commit();
  const Path directory = run_.checkpoint_path(state.step);
  PartServers* servers = wants_parts() ? context_.store.part_servers() : nullptr;
  Checkpoint::Draft draft =
      Checkpoint::write(directory, context_.store, {schema_, job_, data_, state, history, events_}, servers);
  if (servers != nullptr && !draft.is_in_parts && !std::exchange(has_advised_, true)) {
    context_.log.info(
        "rank 0 writes the whole checkpoint; if every server sees {}, give them --checkpoint-root, and they write "
        "their parts",
        shown(run_.path()));
  }
  if (events_ != nullptr) events_->saved_in = directory;
  kept_steps_.insert(state.step);
  committing_ = std::async(std::launch::async, [commit = std::move(draft.commit), removals = choose_removals(state)] {
    commit();
    std::ranges::for_each(removals, Checkpoint::remove);
  });
  // When a cluster fails, its message names the last checkpoint, which must then exist.
  if (context_.group.size() > 1 || context_.store.part_servers() != nullptr) wait_for_commit();
  note_saved(state.step);
}

// Keeps the last few, the best, and the one that a refit follows.
std::vector<Path> Checkpointer::choose_removals(const TrainState& state) {
  std::vector<Path> removals;
  auto step = kept_steps_.begin();
  for (size_t left = kept_steps_.size(); left > config_.keep_checkpoints; --left) {
    if ((state.best && *step == state.best->step) || (state.refit && *step == state.refit->last_step)) {
      ++step;
    } else {
      removals.push_back(run_.checkpoint_path(*step));
      step = kept_steps_.erase(step);
    }
  }
  return removals;
}

void Checkpointer::note_saved(uint64_t step) {
  saved_step_ = step;
  period_start_.reset();
  context_.group.status().update([&](WorkerStatus::Snapshot& status) {
    status.step = step;
    status.checkpoint = shown(run_.checkpoint_path(step));
  });
}

}  // namespace rectool
