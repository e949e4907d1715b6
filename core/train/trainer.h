#pragma once

#include "core/base/stopwatch.h"
#include "core/train/engine.h"
#include "core/train/observer.h"
#include "core/train/train_config.h"

namespace rectool {

// The training loop, for one worker of any number. In a round each worker takes a batch and posts a tally of it. All
// decisions (to report, save, stop, end the epoch) are made from everyone's tallies, so all workers make the same ones
// in the same round. A worker may run `max_lead` rounds ahead of the tallies that it has seen, and no further: that is
// the bound on staleness.
class Trainer {
 public:
  Trainer(const Engine& engine, TrainConfig config, DatasetPtr data, bool shuffle, std::vector<Observer*> observers);

  // Goes on from `state` until there is a reason to stop.
  void run(TrainState& state);

  const StageSeconds& stages() const { return stages_; }
  // What interrupted the run, on whichever worker it arrived.
  int signal() const { return signal_; }

 private:
  struct Tally;

  Share own_share() const;
  uint64_t steps_per_epoch() const;
  void run_epoch(TrainState& state);
  uint64_t starting_position(TrainState& state) const;
  Tally train_round(BatchStream& batches, const TrainState& state);
  void absorb(size_t rounds_left_open, TrainState& state);
  bool has_decision(const TrainState& state) const;
  void check_rows(const TrainState& state, const BatchStream& batches, bool closing);
  void review(void (Observer::*hook)(TrainState&), TrainState& state);
  void finish_epoch(TrainState& state);
  [[noreturn]] void diverge(std::string_view what, const Batch& batch, uint64_t step) const;

  // The step that the run will have reached when the open rounds are in.
  uint64_t expected_step(const TrainState& state) const;
  void enter(Stage stage);
  template <class Call>
  void notify(const Call& call);

  Engine engine_;
  TrainConfig config_;
  DatasetPtr data_;
  bool shuffle_;
  std::vector<Observer*> observers_;
  std::string split_ = "rows";

  size_t open_rounds_ = 0;
  // From the latest tallies.
  bool more_rows_ = true;
  int signal_ = 0;
  double agreed_time_ = 0;

  Stopwatch since_start_;
  Stopwatch in_stage_;
  Stage stage_ = Stage::kRead;
  StageSeconds stages_;
};

// Why a run in this state has no more to do, if so.
StopReason reason_to_stop(const TrainConfig& config, const TrainState& state);

}  // namespace rectool
