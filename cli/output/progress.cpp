#include "cli/output/progress.h"

#include <nlohmann/json.hpp>

namespace rectool {
namespace {

constexpr double kBarSeconds = 0.2;
constexpr size_t kBarWidth = 16;

std::string summary_of(Evaluation& evaluation) {
  const std::optional<double> loss = evaluation.mean_loss();
  return std::string(trim(fmt::format("loss {}  {}", loss ? fmt::format("{:.4f}", *loss) : "undefined (no rows)",
                                      summarize(evaluation.report()))));
}

}  // namespace

std::string progress_bar(double share) {
  const auto filled = static_cast<size_t>(std::min(share, 1.0) * kBarWidth);
  return fmt::format("[{:<{}}] {:3.0f}%", std::string(filled, '='), kBarWidth, 100 * share);
}

Progress::Progress(const TrainingView& training, const TrainState& start)
    : train_(training.job.train),
      run_(training.run),
      metrics_(training.metrics),
      group_(training.context.group),
      log_(training.context.log),
      unit_(training.unit),
      terminal_(group_.gather_values(log_.terminal_width()).front() > 0),
      line_timer_(train_.log_every, start.step),
      start_step_(start.step),
      start_rows_(start.rows_trained) {}

void Progress::after_step(const StepResult& step, const TrainState& /*state*/) {
  progress_ = step.progress;
  if (!start_progress_) start_progress_ = progress_;
}

bool Progress::is_due(const TrainState& state) const {
  // Gathering for the bar makes a cluster's workers wait for each other, so it is redrawn less often there.
  const double bar_seconds = group_.size() > 1 ? 1 : kBarSeconds;
  return line_timer_.has_passed(state.step) || (terminal_ && line_timer_.now() - bar_time_ >= bar_seconds);
}

void Progress::on_due(TrainState& state) {
  metrics_.gather();
  if (line_timer_.has_passed(state.step)) {
    if (group_.is_leader()) write_line(state);
    metrics_.interval().clear();
    line_timer_.restart(state.step);
  }
  bar_time_ = line_timer_.now();
  if (terminal_ && group_.is_leader()) draw_bar(state);
}

void Progress::draw_bar(const TrainState& state) {
  const std::string text = fmt::format("{} {}  {}  {}  {}", epoch_name(state), progress_bar(progress_), speed(state),
                                       time_left(state), summary_of(metrics_.epoch()));
  // A line that wraps cannot be redrawn. fmt cuts between characters, not within one.
  log_.status(fmt::format("{:.{}}", text, log_.terminal_width() - 1));
}

void Progress::write_line(const TrainState& state) {
  log_.info("{}  {:3.0f}%  step {}  {}  {}\n  recent:  {}\n  epoch:   {}", epoch_name(state), 100 * progress_,
            with_commas(state.step), speed(state), time_left(state), summary_of(metrics_.interval()),
            summary_of(metrics_.epoch()));
  record("interval", state, metrics_.interval());
}

void Progress::write_epoch(const TrainState& state) {
  if (!group_.is_leader() || !metrics_.epoch().mean_loss()) return;
  log_.info("epoch {}  train  {}  {}s {}  {}", state.epochs + 1, summary_of(metrics_.epoch()), unit_,
            with_commas(state.rows_trained - start_rows_), speed(state));
  record("train", state, metrics_.epoch());
  run_.curves().append(scores_line("train", state, metrics_.epoch().scores()));
}

void Progress::after_epoch(const TrainState& state) {
  line_timer_.restart(state.step);
  since_start_.lap();
  start_step_ = state.step;
  start_rows_ = state.rows_trained;
  start_progress_ = 0;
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

std::string Progress::speed(const TrainState& state) const {
  return with_commas(
             static_cast<uint64_t>(static_cast<double>(state.rows_trained - start_rows_) / since_start_.seconds())) +
         " " + unit_ + "s/s";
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
