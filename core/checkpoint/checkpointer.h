#pragma once

#include "core/checkpoint/run_directory.h"
#include "core/train/observer.h"
#include "core/train/train_config.h"

namespace rectool {

// Saves every so often, after each epoch, and when the run stops.
class Checkpointer final : public Observer {
 public:
  Checkpointer(const RunDirectory& run, ParameterStore& store, const Schema& schema, JobRecord job,
               const TrainConfig& config, uint64_t step)
      : run_(run), store_(store), schema_(schema), job_(std::move(job)), config_(config), saved_step_(step) {}

  Stage stage() const override { return Stage::kSave; }
  bool is_due(const TrainState& state) override {
    return config_.checkpoint_every.has_passed(state.step, saved_step_, since_save_.seconds());
  }
  void on_due(const TrainState& state) override { save(state); }
  void after_epoch(const TrainState& state) override { save(state); }
  void after_run(const TrainState& state) override { save(state); }

 private:
  void save(const TrainState& state) {
    Checkpoint::save(run_.checkpoint_path(state.step), store_, schema_, job_, state);
    run_.prune(config_.keep_checkpoints, state);
    saved_step_ = state.step;
    since_save_.lap();
  }

  const RunDirectory& run_;
  ParameterStore& store_;
  const Schema& schema_;
  JobRecord job_;
  const TrainConfig& config_;
  uint64_t saved_step_;
  Stopwatch since_save_;
};

}  // namespace rectool
