#pragma once

#include "core/base/stopwatch.h"
#include "core/checkpoint/run_directory.h"
#include "core/train/observer.h"
#include "core/train/train_config.h"
#include "eval/metrics/evaluation.h"

namespace rectool {

// Shows how training goes: a bar on a terminal, a line every `log_every` and after each epoch, and metrics.jsonl. It
// also passes what it sees to the health watch. Rank 0 does all this for the whole job.
class Progress final : public Observer {
 public:
  Progress(const TrainConfig& train, const EvalConfig& eval, const TrainState& start, HealthChecks& health,
           const RunDirectory& run, const RunContext& context, std::string_view unit);

  void after_step(const StepResult& step, const TrainState& state) override;
  bool is_due(const TrainState& state, double now) override;
  void on_due(TrainState& state, double now) override;
  void review_epoch(TrainState& state) override { close_epoch(state); }
  void review_early_end(TrainState& state) override { close_epoch(state); }
  void after_epoch(const TrainState& state) override;
  void after_run(const TrainState& state) override;

 private:
  bool line_is_due(const TrainState& state) const;
  void finish_adding();
  void gather(const TrainState& state);
  void draw_bar(const TrainState& state);
  void write_line(const TrainState& state);
  void close_epoch(const TrainState& state);
  void start_interval(const TrainState& state);
  void record(std::string_view kind, const TrainState& state, Evaluation& evaluation) const;
  std::string epoch_name(const TrainState& state) const;
  std::string time_left(const TrainState& state) const;
  std::string speed() const;

  const TrainConfig& train_;
  HealthChecks& health_;
  const RunDirectory& run_;
  Collective& group_;
  ThreadPool& pool_;
  Log& log_;
  std::string unit_;
  bool terminal_;  // rank 0's

  std::shared_ptr<Evaluation> fresh_;  // since the last gather; a job of the pool adds each step
  PoolJob<void> adding_;
  Evaluation interval_;  // since the last line
  Evaluation epoch_;
  MetricValues last_signals_;

  double progress_ = 0;
  uint64_t line_step_;
  double now_ = 0;
  double line_time_ = 0;
  double bar_time_ = 0;

  // Of this epoch, since this process took it up.
  Stopwatch since_start_;
  uint64_t start_step_;
  uint64_t start_rows_;
  std::optional<double> start_progress_;
  uint64_t rows_ = 0;
};

}  // namespace rectool
