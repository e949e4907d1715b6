#pragma once

#include "cli/job/train_display.h"
#include "core/base/stopwatch.h"

namespace rectool {

// Gives text such as "[====    ]  50%".
std::string progress_bar(double share);

// Shows how training goes: a bar on a terminal, a line every `log_every` and after each epoch, and metrics.jsonl. Rank
// 0 does this for the whole job.
class Progress final : public Observer {
 public:
  Progress(const TrainingView& training, const TrainState& start);

  void after_step(const StepResult& step, const TrainState& state) override;
  void after_round(double now) override { line_timer_.set_time(now); }
  bool is_due(const TrainState& state) const override;
  void on_due(TrainState& state) override;
  void review_epoch(TrainState& state) override { write_epoch(state); }
  void review_early_end(TrainState& state) override { write_epoch(state); }
  void after_epoch(const TrainState& state) override;

 private:
  void draw_bar(const TrainState& state);
  void write_line(const TrainState& state);
  void write_epoch(const TrainState& state);
  void record(std::string_view kind, const TrainState& state, Evaluation& evaluation) const;
  std::string epoch_name(const TrainState& state) const;
  std::string time_left(const TrainState& state) const;
  std::string speed(const TrainState& state) const;

  const TrainConfig& train_;
  const RunDirectory& run_;
  RunningMetrics& metrics_;
  Collective& group_;
  Log& log_;
  std::string unit_;
  bool terminal_;  // whether rank 0 has one

  double progress_ = 0;
  PeriodTimer line_timer_;
  double bar_time_ = 0;

  // These are of the epoch's start, or of the resume if that came later.
  Stopwatch since_start_;
  uint64_t start_step_;
  uint64_t start_rows_;
  std::optional<double> start_progress_;
};

}  // namespace rectool
