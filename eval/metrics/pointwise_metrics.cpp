#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "eval/metrics/metric.h"

namespace rectool {
namespace {

size_t true_class(const Predictions& batch, size_t row) { return static_cast<size_t>(batch.labels[row]); }

// The first wins a tie.
size_t predicted_class(const Task& task, const Predictions& batch, size_t row) {
  if (task.label.kind == LabelKind::kBinary) return batch.scores[row] > task.threshold ? 1 : 0;
  const std::span<const float> scores = batch.scores.subspan(row * task.classes(), task.classes());
  return std::ranges::max_element(scores) - scores.begin();
}

// The weighted mean of a term over the rows, or its root.
class Mean final : public Metric {
 public:
  using Term = double (*)(const Task&, const Predictions&, size_t row);

  Mean(const Task& task, const char* name, Term term, bool root = false)
      : Metric(task), name_(name), term_(term), root_(root) {}

  size_t sum_count() const override { return 2; }

  void add(const Predictions& batch, MetricState& state) const override {
    for (size_t row = 0; row < batch.labels.size(); ++row) {
      state.sums[0] += batch.weights[row] * term_(task(), batch, row);
      state.sums[1] += batch.weights[row];
    }
  }

  MetricValues report(MetricState& state) const override {
    MetricValue mean = ratio(name_, state.sums[0], state.sums[1]);
    if (root_ && mean.value) mean.value = std::sqrt(*mean.value);
    return {mean};
  }

 private:
  const char* name_;
  Term term_;
  bool root_;
};

// Predicted positives over observed ones: 1 is right on average.
class Calibration final : public Metric {
 public:
  using Metric::Metric;
  size_t sum_count() const override { return 2; }

  void add(const Predictions& batch, MetricState& state) const override {
    for (size_t row = 0; row < batch.labels.size(); ++row) {
      state.sums[0] += batch.weights[row] * task().probability(batch, row, *task().positive);
      if (task().is_positive(batch, row)) state.sums[1] += batch.weights[row];
    }
  }

  MetricValues report(MetricState& state) const override {
    return {ratio("calibration", state.sums[0], state.sums[1], "0 positives")};
  }
};

// For each class, three sums: the weight predicted as it, the weight that is it, and the weight that is both.
class PrecisionRecall final : public Metric {
 public:
  using Metric::Metric;
  size_t sum_count() const override { return 3 * task().classes(); }

  void add(const Predictions& batch, MetricState& state) const override {
    for (size_t row = 0; row < batch.labels.size(); ++row) {
      const size_t predicted = predicted_class(task(), batch, row);
      const size_t actual = true_class(batch, row);
      state.sums[3 * predicted] += batch.weights[row];
      state.sums[3 * actual + 1] += batch.weights[row];
      if (predicted == actual) state.sums[3 * actual + 2] += batch.weights[row];
    }
  }

  MetricValues report(MetricState& state) const override {
    MetricValues values;
    const auto emit = [&](Triple triple, const std::string& prefix, const std::string& suffix, bool detail) {
      for (MetricValue& value : triple) {
        value.name = fmt::format("{}{}{}", prefix, value.name, suffix);
        value.detail = detail;
        values.push_back(value);
      }
    };
    const auto of_class = [&](size_t index) {
      return triple(state.sums[3 * index], state.sums[3 * index + 1], state.sums[3 * index + 2],
                    "class " + quote(task().class_name(index)));
    };
    if (task().positive) emit(of_class(*task().positive), "", "", false);

    Triple macro{defined("precision", 0), defined("recall", 0), defined("f1", 0)};
    double total = 0;
    double correct = 0;
    for (size_t index = 0; index < task().classes(); ++index) {
      const Triple own = of_class(index);
      emit(own, "", "_" + task().class_name(index), true);
      for (size_t i = 0; i < macro.size(); ++i) {
        if (!macro[i].value) continue;
        if (own[i].value) {
          *macro[i].value += *own[i].value / static_cast<double>(task().classes());
        } else {
          macro[i] = own[i];
        }
      }
      total += state.sums[3 * index];
      correct += state.sums[3 * index + 2];
    }
    emit(macro, "macro_", "", task().positive.has_value());
    emit(triple(total, total, correct, "any class"), "micro_", "", true);
    return values;
  }

 private:
  using Triple = std::array<MetricValue, 3>;

  Triple triple(double predicted, double actual, double correct, const std::string& subject) const {
    return {ratio("precision", correct, predicted, "no row was predicted as " + subject),
            ratio("recall", correct, actual, "no row is of " + subject),
            ratio("f1", 2 * correct, predicted + actual, "no row is of, or was predicted as, " + subject)};
  }
};

double log_error(const Task& task, const Predictions& batch, size_t row) {
  return negative_log(task.probability(batch, row, true_class(batch, row)));
}

double hit(const Task& task, const Predictions& batch, size_t row) {
  return predicted_class(task, batch, row) == true_class(batch, row) ? 1 : 0;
}

double absolute_error(const Task& /*task*/, const Predictions& batch, size_t row) {
  return std::abs(double{batch.scores[row]} - batch.labels[row]);
}

double squared_error(const Task& task, const Predictions& batch, size_t row) {
  return std::pow(absolute_error(task, batch, row), 2);
}

}  // namespace

MetricPtr make_logloss(const Task& task) { return std::make_shared<Mean>(task, "logloss", log_error); }
MetricPtr make_accuracy(const Task& task) { return std::make_shared<Mean>(task, "accuracy", hit); }
MetricPtr make_rmse(const Task& task) { return std::make_shared<Mean>(task, "rmse", squared_error, true); }
MetricPtr make_mae(const Task& task) { return std::make_shared<Mean>(task, "mae", absolute_error); }
MetricPtr make_calibration(const Task& task) { return std::make_shared<Calibration>(task); }
MetricPtr make_precision_recall(const Task& task) { return std::make_shared<PrecisionRecall>(task); }

}  // namespace rectool
