#pragma once

#include "cli/job/train_display.h"
#include "cli/output/report.h"

namespace rectool {

// Shows a run on the terminal, in the report of the command, and in the run's result.json and report.html.
class TrainReporter final : public TrainDisplay {
 public:
  TrainReporter(Log& log, Report& report) : log_(log), report_(report) {}

  std::unique_ptr<Observer> show_progress(const TrainingView& training, const TrainState& start) override;
  void show_result(const Job& job, const TrainResult& result, bool is_leader) override;
  void show_failure(const Job& job, const RunDirectory& run) override;

 private:
  Log& log_;
  Report& report_;
};

}  // namespace rectool
