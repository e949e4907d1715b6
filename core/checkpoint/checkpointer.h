#pragma once

#include <set>

#include "core/checkpoint/run_directory.h"
#include "core/train/observer.h"
#include "core/train/scoring_pass.h"
#include "core/train/train_config.h"

namespace rectool {

// Saves every so often, after each epoch, and when the run stops. Rank 0 writes, while the other workers stand still.
class Checkpointer final : public Observer {
 public:
  Checkpointer(const RunContext& context, const RunDirectory& run, const Schema& schema, JobRecord job, JobFiles data,
               const TrainConfig& config, const TrainState& start);

  Stage stage() const override { return Stage::kSave; }
  bool is_due(const TrainState& state, double now) override;
  void on_due(TrainState& state, double now) override;
  void after_epoch(const TrainState& state) override { save(state); }
  void after_run(const TrainState& state) override { save(state); }

 private:
  void save(const TrainState& state);
  void prune(const TrainState& state);
  void note_saved(uint64_t step);

  RunContext context_;
  const RunDirectory& run_;
  const Schema& schema_;
  JobRecord job_;
  JobFiles data_;
  const TrainConfig& config_;
  std::set<uint64_t> kept_steps_;  // Listing the directory for each save would cost more and more.
  uint64_t saved_step_;
  std::optional<double> resumed_at_;  // the first time seen after a save, so that a slow save is not itself a period
};

}  // namespace rectool
