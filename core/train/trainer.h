#pragma once

#include "core/train/engine.h"
#include "core/train/observer.h"
#include "core/train/train_config.h"

namespace rectool {

// The training loop.
class Trainer {
 public:
  Trainer(const Engine& engine, TrainConfig config, DatasetPtr data, bool shuffle, std::vector<Observer*> observers);

  // Goes on from `state` until there is a reason to stop.
  void run(TrainState& state);

  const StageClock& clock() const { return clock_; }

 private:
  void run_epoch(TrainState& state);
  void step(const Batch& batch, double progress, TrainState& state);
  void finish_epoch(TrainState& state, const BatchStream& batches);
  [[noreturn]] void diverge(std::string_view what, const Batch& batch, const TrainState& state) const;

  template <class Call>
  void notify(const Call& call);

  Engine engine_;
  TrainConfig config_;
  DatasetPtr data_;
  bool shuffle_;
  std::vector<Observer*> observers_;
  StageClock clock_;
};

// Why a run in this state has no more to do, if so.
StopReason reason_to_stop(const TrainConfig& config, const TrainState& state);

}  // namespace rectool
