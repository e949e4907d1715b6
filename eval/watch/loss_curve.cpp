#include "eval/watch/loss_curve.h"

#include <nlohmann/json.hpp>

namespace rectool {

void LossCurve::accumulate(const EpochTotals& totals) {
  if (totals.weight < seen_.weight) seen_ = {};  // a resume has restarted the epoch
  stretch_.loss += totals.loss - seen_.loss;
  stretch_.weight += totals.weight - seen_.weight;
  seen_ = totals;
}

void LossCurve::write_stretch(uint64_t step) {
  if (step == written_step_ || !stretch_.mean_loss()) return;
  journal_.append({{"kind", "loss"}, {"step", step}, {"loss", *std::exchange(stretch_, {}).mean_loss()}});
  written_step_ = step;
}

void LossCurve::after_step(const StepResult& /*step*/, const TrainState& state) {
  constexpr uint64_t kGrowth = 16;
  accumulate(state.current);
  if (state.step - written_step_ > state.own_steps() / kGrowth) write_stretch(state.step);
}

void LossCurve::after_epoch(const TrainState& state) {
  accumulate(state.previous);
  seen_ = {};
}

void LossCurve::after_run(const TrainState& state) {
  accumulate(state.current);
  write_stretch(state.step);
}

}  // namespace rectool
