#include "eval/evaluation.h"

namespace rectool {

Evaluation::Evaluation(const EvalConfig& config, Mode mode) {
  for (const TaskMetric& metric : config.metrics) {
    const MetricPtr& chosen = mode == Mode::kExact ? metric.exact : metric.running;
    if (chosen) entries_.push_back({metric.label, chosen, false});
  }
  for (size_t label = 0; label < config.tasks.size(); ++label) {
    entries_.push_back({label, make_vital_signs(config.tasks[label]), true});
  }
  clear();
}

void Evaluation::add(const Batch& batch, const Outputs& outputs) {
  for (Entry& entry : entries_) {
    entry.metric->add({outputs.predictions[entry.label], batch->labels[entry.label], batch->weights, batch->groups},
                      entry.state);
  }
  loss_ += outputs.loss;
  weight_ += outputs.weight;
}

void Evaluation::merge(const Evaluation& other) {
  for (size_t i = 0; i < entries_.size(); ++i) entries_[i].state.merge(other.entries_[i].state);
  loss_ += other.loss_;
  weight_ += other.weight_;
}

void Evaluation::clear() {
  for (Entry& entry : entries_) entry.state = {.sums = std::vector<double>(entry.metric->sum_count())};
  loss_ = weight_ = 0;
}

MetricValues Evaluation::report_of(bool vital) {
  MetricValues values;
  for (Entry& entry : entries_) {
    if (entry.vital != vital) continue;
    for (MetricValue& value : entry.metric->report(entry.state)) values.push_back(std::move(value));
  }
  return values;
}

std::optional<double> Evaluation::mean_loss() const {
  return weight_ > 0 ? std::optional(loss_ / weight_) : std::nullopt;
}

EvalResult evaluate(const Engine& engine, const DatasetPtr& data, const EvalConfig& config, HealthWatch& health,
                    std::string_view rows) {
  Evaluation evaluation(config, Evaluation::Mode::kExact);
  const ScoreTotals totals =
      score(engine, data, [&](const Batch& batch, const Outputs& outputs) { evaluation.add(batch, outputs); });
  health.check_predictions(evaluation.vital_signs(), rows);
  health.check_unseen_keys(data->schema, totals, rows);
  return {totals, evaluation.report()};
}

}  // namespace rectool
