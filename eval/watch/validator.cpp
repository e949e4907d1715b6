#include "eval/watch/validator.h"

#include <nlohmann/json.hpp>

namespace rectool {

void record_validation(const WorkerContext& context, const RunDirectory& run, const Validation& validation,
                       const SplitName& split, const EvalResult& result) {
  context.log.info("epoch {}  valid  {}  rows {}", validation.epoch, summarize(result.metrics),
                   with_commas(result.totals.rows));
  Json line{{"kind", "valid"},
            {"epoch", validation.epoch},
            {"step", validation.step},
            {"rows", result.totals.rows},
            {"split", split.by}};
  write_metrics(result.metrics, line);
  if (context.group.is_leader()) run.metrics().append(line);
}

MetricValues Validator::validate(TrainState& state) {
  const EvalResult result = evaluator_.measure();
  const auto found = std::ranges::find(result.metrics, monitor_.key, &MetricValue::key);
  const MetricValue monitored = found == result.metrics.end() ? MetricValue() : *found;
  state.latest = {state.epochs + 1, state.step, result.totals.skipped, monitored.value, result.metrics};
  record_validation(context_, run_, *state.latest, evaluator_.split(), result);
  if (!monitored.value && !monitor_.key.empty()) {
    context_.log.warn("monitor_undefined",
                      "{} is undefined on the validation data ({}), so it cannot choose an epoch{}",
                      printable(monitor_.key), monitored.reason,
                      train_.epochs ? "" : "; set train.epochs, or give more validation data");
  }

  if (context_.group.is_leader()) run_.curves().append(scores_line("valid", state, result.scores));
  return result.health_signals;
}

bool Validator::improves(double value, const std::optional<Validation>& best) const {
  return !best || (value - *best->monitored) * (monitor_.higher_is_better ? 1 : -1) > train_.min_delta;
}

void Validator::review_epoch(TrainState& state) {
  MetricValues signals = validate(state);
  const std::optional<double> value = state.latest->monitored;
  if (value && improves(*value, state.best)) {
    state.best = state.latest;
    best_signals_ = std::move(signals);
    state.stale_epochs = 0;
  } else if (state.best) {
    ++state.stale_epochs;
    if (train_.schedule.kind == Schedule::Kind::kPlateau && state.stale_epochs % train_.schedule.patience == 0) {
      ++state.rate_cuts;
      context_.log.info("{} has stalled: the learning rate is now {:g} of its first value", printable(monitor_.key),
                        train_.schedule.at(UINT64_MAX, state.rate_cuts));
    }
  }
}

void Validator::review_early_end(TrainState& state) { validate(state); }

}  // namespace rectool
