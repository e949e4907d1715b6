#pragma once

#include "core/base/stopwatch.h"
#include "core/train/observer.h"
#include "core/train/run_context.h"
#include "core/train/train_config.h"

namespace rectool {

// What a process has spent from the start to the last step of each epoch: without setting up, and the epoch's review.
struct ResourceUse {
  double cpu_seconds = 0;
  uint64_t bytes_moved = 0;
  double seconds = 0;
  double serial_seconds = 0;  // outside the pool's loops and jobs
  double reader_seconds = 0;  // of CPU time, on the thread that reads the files
};

// The training loop, for one worker of any number. In a round each worker takes a batch and posts a tally of it. All
// decisions (to report, save, stop, end the epoch) are made from everyone's tallies, so all workers make the same ones
// in the same round. A worker may run `max_lead` rounds ahead of the tallies that it has seen, and no further: that is
// the bound on staleness.
class Trainer {
 public:
  Trainer(const RunContext& context, const TrainConfig& config, Learner& learner, std::vector<Observer*> observers);

  // Goes on from `state` until there is a reason to stop.
  void run(TrainState& state);

  const StageSeconds& stages() const { return clock_.seconds(); }
  const ResourceUse& resource_use() const { return resource_use_; }
  // Gives the signal that interrupted the run, on whichever worker it arrived.
  int signal() const { return signal_; }

 private:
  struct Tally;

  ResourceUse resources_so_far() const;
  void run_epoch(TrainState& state);
  uint64_t starting_position(TrainState& state) const;
  Tally train_round(const TrainState& state);
  void collect_tallies(size_t rounds_left_in_flight, TrainState& state);
  uint64_t count_updates(const std::vector<Tally>& tallies) const;
  bool has_decision(const TrainState& state) const;

  void review(void (Observer::*hook)(TrainState&), TrainState& state);
  void finish_epoch(TrainState& state);

  // The step that the run will have reached when the open rounds are in.
  uint64_t expected_step(const TrainState& state) const;

  template <class Call>
  void notify(const Call& call);

  RunContext context_;
  const TrainConfig& config_;
  Learner& learner_;
  std::vector<Observer*> observers_;
  std::string split_ = "rows";

  size_t rounds_in_flight_ = 0;
  // These two come from the latest tallies.
  bool more_rows_ = true;
  int signal_ = 0;

  Stopwatch since_start_;
  StageClock clock_;
  ResourceUse resource_use_;
};

// Gives the reason why a run in this state has no more to do, or kNone.
StopReason reason_to_stop(const TrainConfig& config, const TrainState& state);

}  // namespace rectool
