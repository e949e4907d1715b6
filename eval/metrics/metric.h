#pragma once

#include <memory>
#include <span>

#include "core/data/schema.h"
#include "core/train/metric_values.h"
#include "eval/metrics/score_bins.h"

namespace rectool {

// One label's part of a batch.
struct Predictions {
  std::span<const float> scores;  // rows by Label::outputs
  std::span<const float> labels;
  std::span<const float> weights;
  std::span<const Key> groups;
};

struct ScoredRow {
  float score;
  float signed_weight;  // negative for a negative row
};

// What an evaluator has seen. All evaluators use this one form, so merging two states is written once: sums add and
// lists join. Counts are exact up to 2^53.
struct MetricState {
  std::vector<double> sums;
  std::vector<ScoredRow> rows;
  std::vector<Key> groups;  // of `rows`, where they matter

  void merge(const MetricState& other);
};

// A label, and how its predictions are to be judged.
struct Task {
  Label label;
  std::optional<size_t> positive;  // the class that one-against-the-rest metrics are about
  double threshold = 0.5;          // above which a binary prediction counts as positive

  size_t classes() const { return label.kind == LabelKind::kClass ? label.classes.size() : 2; }
  std::string class_name(size_t index) const {
    return label.kind == LabelKind::kClass ? label.classes[index] : std::to_string(index);
  }
  double probability(const Predictions& batch, size_t row, size_t index) const {
    if (label.kind == LabelKind::kClass) return batch.scores[row * classes() + index];
    return index == 1 ? batch.scores[row] : 1.0 - batch.scores[row];
  }
  bool is_positive(const Predictions& batch, size_t row) const {
    return static_cast<size_t>(batch.labels[row]) == positive;
  }
};

// An evaluator for one task. It holds settings only; what it has seen is in the state.
class Metric {
 public:
  explicit Metric(Task task) : task_(std::move(task)) {}
  Metric(const Metric&) = delete;
  Metric& operator=(const Metric&) = delete;
  virtual ~Metric() = default;

  virtual size_t sum_count() const = 0;
  virtual void add(const Predictions& batch, MetricState& state) const = 0;
  // Gives the same names whatever the state. It may reorder the state's rows.
  virtual MetricValues report(MetricState& state) const = 0;
  // Gives the bins of the report's curves. Only AUC has them, and only where it is defined.
  virtual LabelScores scores(MetricState& /*state*/) const { return {}; }

 protected:
  const Task& task() const { return task_; }
  MetricValue defined(std::string name, double value) const { return {task_.label.name, std::move(name), value}; }
  MetricValue undefined(std::string name, std::string reason) const {
    return {task_.label.name, std::move(name), std::nullopt, std::move(reason)};
  }
  MetricValue ratio(std::string name, double above, double below, std::string reason = "no rows") const {
    return below > 0 ? defined(std::move(name), above / below) : undefined(std::move(name), std::move(reason));
  }

 private:
  Task task_;
};

using MetricPtr = std::shared_ptr<const Metric>;

// ranking_metrics.cpp. The exact ones keep 8 bytes a row (16 with groups); the histogram's size is fixed.
MetricPtr make_exact_auc(const Task& task);
MetricPtr make_histogram_auc(const Task& task);
MetricPtr make_group_auc(const Task& task);

// Sorts the rows. It has no value unless they have both classes.
std::optional<double> area_under_roc(std::span<ScoredRow> rows);

// pointwise_metrics.cpp
MetricPtr make_logloss(const Task& task);
MetricPtr make_calibration(const Task& task);
MetricPtr make_accuracy(const Task& task);
MetricPtr make_precision_recall(const Task& task);
MetricPtr make_rmse(const Task& task);
MetricPtr make_mae(const Task& task);

// -ln p, with p kept from 0 as scikit-learn keeps it.
double negative_log(double probability);

}  // namespace rectool
