#pragma once

#include "cli/job/job.h"
#include "cli/job/train_result.h"
#include "eval/watch/running_metrics.h"

namespace rectool {

// What a display may look at while a run trains.
struct TrainingView {
  const Job& job;
  const WorkerContext& context;
  const RunDirectory& run;
  RunningMetrics& metrics;
  std::string_view unit;  // "row" or "word"
};

// Shows a run to people and to their scripts. Training itself formats no result.
class TrainDisplay {
 public:
  TrainDisplay() = default;
  TrainDisplay(const TrainDisplay&) = delete;
  TrainDisplay& operator=(const TrainDisplay&) = delete;
  virtual ~TrainDisplay() = default;

  // All workers call it together.
  virtual std::unique_ptr<Observer> show_progress(const TrainingView& training, const TrainState& start) = 0;
  // Every worker calls it. The leader still holds the run's directory, so it may write there.
  virtual void show_result(const Job& job, const TrainResult& result, bool is_leader) = 0;
  // Only the leader calls it, while it handles the exception.
  virtual void show_failure(const Job& job, const RunDirectory& run) = 0;
};

}  // namespace rectool
