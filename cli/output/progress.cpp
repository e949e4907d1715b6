#include "cli/output/progress.h"

#include <nlohmann/json.hpp>

namespace rectool {
namespace {

constexpr double kBarSeconds = 0.2;
constexpr size_t kBarWidth = 16;
// By then any model has beaten the average, if it ever will. A run that ends sooner is judged at its end.
constexpr uint64_t kStepsToLearn = 1000;
constexpr uint64_t kMinStepsJudged = 20;

std::string summary_of(Evaluation& evaluation) {
  const std::optional<double> loss = evaluation.mean_loss();
  return std::string(trim(fmt::format("loss {}  {}", loss ? fmt::format("{:.4f}", *loss) : "undefined (no rows)",
                                      summarize(evaluation.report()))));
}

}  // namespace

Progress::Progress(const TrainConfig& train, const EvalConfig& eval, const TrainState& start, HealthChecks& health,
                   const RunDirectory& run, const RunContext& context, std::string_view unit)
    : train_(train),
      health_(health),
      run_(run),
      group_(context.group),
      pool_(context.pool),
      log_(context.log),
      unit_(unit),
      terminal_(group_.gather_values(log_.terminal_width()).front() > 0),
      fresh_(std::make_shared<Evaluation>(eval, Evaluation::Mode::kRunning)),
      interval_(*fresh_),
      epoch_(*fresh_),
      line_step_(start.step),
      start_step_(start.step),
      start_rows_(start.rows_trained) {}

void Progress::after_step(const StepResult& step, const TrainState& /*state*/) {
  finish_adding();
  const std::optional<Batch> batch = step.batch != nullptr ? std::optional(*step.batch) : std::nullopt;
  adding_ =
      pool_.submit([fresh = fresh_, batch, outputs = step.outputs] { fresh->add(batch ? &*batch : nullptr, outputs); });
  progress_ = step.progress;
  if (!start_progress_) start_progress_ = progress_;
}

bool Progress::line_is_due(const TrainState& state) const {
  return train_.log_every.has_passed(state.step, line_step_, now_ - line_time_);
}

bool Progress::is_due(const TrainState& state, double now) {
  now_ = now;
  // Merging for the bar makes a cluster's workers meet, so it is redrawn less often there.
  return line_is_due(state) || (terminal_ && now - bar_time_ >= (group_.size() > 1 ? 1 : kBarSeconds));
}

void Progress::on_due(TrainState& state, double now) {
  gather(state);
  if (line_is_due(state)) {
    if (group_.is_leader()) write_line(state);
    start_interval(state);
  }
  bar_time_ = now;
  if (terminal_ && group_.is_leader()) draw_bar(state);
}

void Progress::finish_adding() {
  if (adding_.valid()) pool_.await(std::move(adding_));
}

void Progress::gather(const TrainState& state) {
  finish_adding();
  fresh_->gather(group_);
  interval_.merge(*fresh_);
  epoch_.merge(*fresh_);
  fresh_->clear();
  rows_ = state.rows_trained - start_rows_;
}

void Progress::draw_bar(const TrainState& state) {
  const auto filled = static_cast<size_t>(std::min(progress_, 1.0) * kBarWidth);
  const std::string text = fmt::format("{} [{:<{}}] {:3.0f}%  {}  {}  {}", epoch_name(state), std::string(filled, '='),
                                       kBarWidth, 100 * progress_, speed(), time_left(state), summary_of(epoch_));
  // A line that wraps cannot be redrawn. fmt cuts between characters, not within one.
  log_.status(fmt::format("{:.{}}", text, log_.terminal_width() - 1));
}

void Progress::write_line(const TrainState& state) {
  log_.info("{}  {:3.0f}%  step {}  {}  {}\n  recent:  {}\n  epoch:   {}", epoch_name(state), 100 * progress_,
            with_commas(state.step), speed(), time_left(state), summary_of(interval_), summary_of(epoch_));
  record("interval", state, interval_);
  // A long epoch must not keep a dead run secret until it ends.
  if (state.own_steps() >= kStepsToLearn) health_.check_predictions(epoch_.health_signals(), "training");
}

void Progress::start_interval(const TrainState& state) {
  interval_.clear();
  line_step_ = state.step;
  line_time_ = now_;
}

void Progress::close_epoch(const TrainState& state) {
  gather(state);
  if (!group_.is_leader() || !epoch_.mean_loss()) return;
  log_.info("epoch {}  train  {}  {}s {}  {}", state.epochs + 1, summary_of(epoch_), unit_, with_commas(rows_),
            speed());
  record("train", state, epoch_);
  run_.curves().append(scores_line("train", state, epoch_.scores()));
  last_signals_ = epoch_.health_signals();
  if (state.own_steps() > 1)
    health_.check_predictions(last_signals_, "training");  // the first batch meets an untrained model
  if (state.own_steps() >= kStepsToLearn) health_.check_learning(last_signals_, state.own_steps());
  if (state.epochs == 1) health_.check_movement(*state.previous.mean_loss(), *state.current.mean_loss());
}

void Progress::after_epoch(const TrainState& state) {
  start_interval(state);
  epoch_.clear();
  since_start_.lap();
  start_step_ = state.step;
  start_rows_ = state.rows_trained;
  start_progress_ = 0;
}

void Progress::after_run(const TrainState& state) {
  if (state.own_steps() >= kMinStepsJudged && state.stop_reason != StopReason::kInterrupted) {
    health_.check_learning(last_signals_, state.own_steps());
  }
}

void Progress::record(std::string_view kind, const TrainState& state, Evaluation& evaluation) const {
  const std::optional<double> loss = evaluation.mean_loss();
  Json line{{"kind", kind},
            {"epoch", state.epochs + 1},
            {"step", state.step},
            {"rows_trained", state.rows_trained},
            {"loss", loss ? Json(*loss) : Json()}};
  write_metrics(evaluation.report(), line);
  run_.metrics().append(line);
}

std::string Progress::epoch_name(const TrainState& state) const {
  return fmt::format("epoch {}{}", state.epochs + 1, train_.epochs ? fmt::format("/{}", *train_.epochs) : "");
}

std::string Progress::speed() const {
  return with_commas(static_cast<uint64_t>(static_cast<double>(rows_) / since_start_.seconds())) + " " + unit_ + "s/s";
}

// To the end of the run where that is known, else of the epoch.
std::string Progress::time_left(const TrainState& state) const {
  const double done = progress_ - start_progress_.value_or(0);
  if (done <= 0) return "starting";
  const double elapsed = since_start_.seconds();
  const double epochs_left = static_cast<double>(train_.epochs.value_or(state.epochs + 1) - state.epochs) - progress_;
  double seconds = std::max(0.0, epochs_left) * elapsed / done;
  if (train_.max_steps && state.step > start_step_) {
    const uint64_t steps_left = *train_.max_steps - std::min<uint64_t>(*train_.max_steps, state.own_steps());
    seconds =
        std::min(seconds, static_cast<double>(steps_left) * elapsed / static_cast<double>(state.step - start_step_));
  }
  return format_duration(seconds) + " left";
}

}  // namespace rectool
