#include "eval/watch/health_observer.h"

namespace rectool {
namespace {

// By this step a model has beaten the average, if it ever will. A run that ends sooner is judged at its end.
constexpr uint64_t kStepsToLearn = 1000;
constexpr uint64_t kMinStepsJudged = 20;

}  // namespace

// A long epoch must not hide a dead run until it ends.
void HealthObserver::on_due(TrainState& state) {
  timer_.restart(state.step);
  if (state.own_steps() < kStepsToLearn) return;
  metrics_.gather();
  if (is_leader_) checks_.check_predictions(metrics_.epoch().health_signals(), "training");
}

void HealthObserver::check_epoch(const TrainState& state) {
  if (!is_leader_ || !metrics_.epoch().mean_loss()) return;
  last_epoch_ = metrics_.epoch().health_signals();
  // The first batch is scored by a model that has not been trained yet.
  if (state.own_steps() > 1) checks_.check_predictions(last_epoch_, "training");
  if (state.own_steps() >= kStepsToLearn) checks_.check_learning(last_epoch_, state.own_steps());
  if (state.epochs == 1) checks_.check_movement(*state.previous.mean_loss(), *state.current.mean_loss());
}

void HealthObserver::after_run(const TrainState& state) {
  if (state.own_steps() >= kMinStepsJudged && state.stop_reason != StopReason::kInterrupted)
    checks_.check_learning(last_epoch_, state.own_steps());
}

}  // namespace rectool
