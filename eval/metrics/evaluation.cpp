#include "eval/metrics/evaluation.h"

#include <nlohmann/json.hpp>

namespace rectool {

Evaluation::Evaluation(const EvalConfig& config, Mode mode) {
  for (const TaskMetric& metric : config.metrics) {
    const MetricPtr& chosen = mode == Mode::kExact ? metric.exact : metric.running;
    if (chosen) entries_.push_back({metric.label, chosen, false});
  }
  for (size_t label = 0; label < config.tasks.size(); ++label) {
    entries_.push_back({label, make_health_signals(config.tasks[label]), true});
  }
  clear();
}

void Evaluation::add(const Batch* batch, const Outputs& outputs) {
  if (batch != nullptr && (*batch)->rows > 0) add_rows(*batch, outputs, 0, (*batch)->rows);
  loss_ += outputs.loss;
  weight_ += outputs.weight;
}

void Evaluation::add_rows(const Batch& batch, const Outputs& outputs, size_t first, size_t count) {
  for (Entry& entry : entries_) {
    const std::span<const float> scores = outputs.predictions[entry.label];
    const size_t width = scores.size() / batch->rows;
    entry.metric->add(
        {scores.subspan(first * width, count * width), std::span(batch->labels[entry.label]).subspan(first, count),
         std::span(batch->weights).subspan(first, count), std::span(batch->groups).subspan(first, count)},
        entry.state);
  }
}

void Evaluation::merge(const Evaluation& other) {
  for (size_t i = 0; i < entries_.size(); ++i) entries_[i].state.merge(other.entries_[i].state);
  loss_ += other.loss_;
  weight_ += other.weight_;
}

void Evaluation::gather(Collective& group) {
  ByteWriter writer;
  if (!group.is_leader()) {
    for (const Entry& entry : entries_)
      writer.put_array(entry.state.sums).put_array(entry.state.rows).put_array(entry.state.groups);
    writer.put(loss_).put(weight_);
  }
  const Collective::Parts parts = group.gather(writer.take(), Collective::To::kFirst);
  for (size_t rank = 1; rank < parts.size(); ++rank) {
    ByteReader reader(parts[rank]);
    for (Entry& entry : entries_) {
      MetricState theirs{.sums = entry.state.sums};
      reader.get_into(std::span(theirs.sums));
      theirs.rows = reader.get_array<std::vector<ScoredRow>>();
      theirs.groups = reader.get_array<std::vector<Key>>();
      entry.state.merge(theirs);
    }
    loss_ += reader.get<double>();
    weight_ += reader.get<double>();
  }
}

void Evaluation::clear() {
  for (Entry& entry : entries_) entry.state = {.sums = std::vector<double>(entry.metric->sum_count())};
  loss_ = weight_ = 0;
}

MetricValues Evaluation::report_of(bool is_health_signal) {
  MetricValues values;
  for (Entry& entry : entries_) {
    if (entry.is_health_signal != is_health_signal) continue;
    for (MetricValue& value : entry.metric->report(entry.state)) values.push_back(std::move(value));
  }
  return values;
}

std::vector<LabelScores> Evaluation::scores() {
  std::vector<LabelScores> all;
  for (Entry& entry : entries_) {
    if (LabelScores scores = entry.metric->scores(entry.state); !scores.bins.empty()) all.push_back(std::move(scores));
  }
  return all;
}

std::optional<double> Evaluation::mean_loss() const {
  return weight_ > 0 ? std::optional(loss_ / weight_) : std::nullopt;
}

EvalResult evaluate(const RunContext& context, Model& model, const DatasetPtr& data, const EvalConfig& config,
                    HealthChecks& health, std::string_view rows,
                    const std::function<void(const Batch&, const Outputs&)>& watch) {
  Evaluation evaluation(config, Evaluation::Mode::kExact);
  uint64_t place = 0;
  const ScoreTotals totals = score_dataset(context, data, [&](const Batch& batch) -> const Outputs& {
    const Outputs& outputs =
        model.predict(batch, context.store.pull(model.keys_of(batch), Access::kRead), data->schema);
    evaluation.add(config.part == Part::kAll ? &batch : nullptr, outputs);
    for (size_t row = 0; config.part != Part::kAll && row < batch->rows; ++row) {
      if (is_in(config.part, config.unit_of(place++, batch->groups[row]))) evaluation.add_rows(batch, outputs, row, 1);
    }
    if (watch) watch(batch, outputs);
    return outputs;
  });
  evaluation.gather(context.group);
  if (!context.group.is_leader()) return {totals, read_metrics(parse_json(context.group.broadcast({})))};

  health.check_predictions(evaluation.health_signals(), rows);
  health.check_inputs(*data, totals, rows);
  MetricValues metrics = evaluation.report();
  Json shared;
  write_metrics(metrics, shared);
  context.group.broadcast(to_text(shared));
  return {totals, std::move(metrics), evaluation.scores(), evaluation.health_signals()};
}

}  // namespace rectool
