#include "eval/watch/parent_drop.h"

#include <algorithm>
#include <cmath>

#include "eval/metrics/metric.h"

namespace rectool {
namespace {

// Both figures are noisy, so their difference must exceed three times the square root of two standard errors.
constexpr double kStandardErrors = 4.25;
// Ordinary drift costs a few hundredths of AUC. Broken data costs most of what the model has above 0.5.
constexpr double kMinLostAuc = 0.03;
constexpr double kLossRatio = 1.25;
constexpr double kMinRowsJudged = 100;
constexpr double kMinRowsMissed = 20;

std::optional<double> value_in(const MetricValues& metrics, const std::string& label, const std::string& name) {
  return value_by_key(metrics, label + "." + name);
}

}  // namespace

MetricValues reference_metrics(const TrainState& state) {
  for (const std::optional<Validation>& validation :
       {state.validation_of(state.step), state.latest, state.parent_score}) {
    if (validation &&
        std::ranges::any_of(validation->metrics, [](const MetricValue& metric) { return metric.value.has_value(); }))
      return validation->metrics;
  }
  return {};
}

void DropDetector::add(const Batch& batch, const Outputs& outputs) {
  for (size_t index = 0; index < labels_.size(); ++index) {
    const Label& label = labels_[index];
    for (size_t row = 0; row < batch->rows; ++row) {
      const double value = batch->labels[index][row];
      const float* const scores = &outputs.predictions[index][row * label.outputs()];
      if (label.kind == LabelKind::kBinary) scores_[index].add(*scores);
      values_[index].add(label.kind == LabelKind::kBinary   ? value
                         : label.kind == LabelKind::kNumber ? std::pow(*scores - value, 2)
                                                            : negative_log(scores[static_cast<size_t>(value)]));
    }
  }
}

void DropDetector::gather(Collective& group) {
  for (std::vector<Moments>* by_label : {&values_, &scores_}) {
    for (Moments& values : *by_label) {
      for (const Moments& part : group.gather_values(std::exchange(values, {}))) values.merge(part);
    }
  }
}

bool DropDetector::is_drop(size_t label, const std::string& metric, double before, double now) const {
  const Moments& values = values_[label];
  if (values.count < kMinRowsJudged) return false;
  if (metric == "auc") {
    // This is the standard error of the AUC of scores that know nothing.
    const double error = std::sqrt((values.count + 1) / (12 * values.sum * (values.count - values.sum)));
    return before - now > std::max({(before - 0.5) / 2, kStandardErrors * error, kMinLostAuc});
  }
  const double error = std::sqrt(values.variance() / values.count);
  const double power = metric == "rmse" ? 2 : 1;
  return std::pow(now, power) > std::pow(kLossRatio * before, power) + kStandardErrors * error;
}

std::optional<std::string> DropDetector::find_drop(const MetricValues& reference, const MetricValues& now) const {
  for (size_t index = 0; index < labels_.size(); ++index) {
    const Label& label = labels_[index];
    // The log loss of a binary label moves with the share of positives, which is no fault.
    const char* metric = label.kind == LabelKind::kBinary   ? "auc"
                         : label.kind == LabelKind::kNumber ? "rmse"
                                                            : "logloss";
    const std::optional<double> before = value_in(reference, label.name, metric);
    const std::optional<double> after = value_in(now, label.name, metric);
    // With one class there is no AUC. Chance can hide a few rows of the other class, but not so many.
    const double expected = std::abs(scores_[index].sum - values_[index].sum);
    const bool has_one_class = values_[index].sum == 0 || values_[index].sum == values_[index].count;
    if (before && has_one_class && label.kind == LabelKind::kBinary && expected > kMinRowsMissed) {
      return fmt::format("{} has one value in all the new rows, where the parent expects about {:.0f} of the other",
                         printable(label.name), expected);
    }
    if (!before || !after || !is_drop(index, metric, *before, *after)) continue;
    return fmt::format(
        "the parent scores far below its own validation: {}.{} was {:.4f}, and is {:.4f} on the new data",
        printable(label.name), metric, *before, *after);
  }
  return std::nullopt;
}

}  // namespace rectool
