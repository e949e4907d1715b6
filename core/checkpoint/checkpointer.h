#pragma once

#include <future>
#include <set>

#include "core/checkpoint/run_directory.h"
#include "core/train/observer.h"
#include "core/train/row_recorder.h"
#include "core/train/run_context.h"
#include "core/train/train_config.h"

namespace rectool {

// Saves every so often, after each epoch, and when the run stops. Rank 0 and the servers write, while the other workers
// stand still. A local run goes on as soon as the files are written, while another thread waits for the disk.
class Checkpointer final : public Observer {
 public:
  Checkpointer(const RunContext& context, const RunDirectory& run, const Schema& schema, JobRecord job, JobFiles data,
               const TrainConfig& config, const TrainState& start, RowRecorder* rows, StoredEvents* events);

  Stage stage() const override { return Stage::kSave; }
  void after_round(double now) override;
  bool is_due(const TrainState& state) const override;
  void on_due(TrainState& state) override;
  void after_epoch(const TrainState& state) override { save(state); }
  void after_run(const TrainState& state) override;

 private:
  bool wants_parts() const;
  void save(const TrainState& state);
  void write_and_commit(const TrainState& state, const RowHistory* history);
  void wait_for_commit();
  std::vector<Path> choose_removals(const TrainState& state);
  void note_saved(uint64_t step);

  RunContext context_;
  const RunDirectory& run_;
  const Schema& schema_;
  JobRecord job_;
  JobFiles data_;
  const TrainConfig& config_;
  // Each of these two is null unless the model is of that kind.
  RowRecorder* rows_;
  StoredEvents* events_;
  std::set<uint64_t> kept_steps_;  // Listing the directory for each save would cost more and more.
  uint64_t saved_step_;
  bool has_advised_ = false;
  double now_ = 0;
  // A period starts at the first round after a save, so that a slow save does not use it up.
  std::optional<double> period_start_;
  std::future<void> committing_;  // Its destructor waits, so a run that fails still keeps its last checkpoint.
};

}  // namespace rectool
