#include "eval/metrics/health.h"

#include <algorithm>
#include <cmath>

namespace rectool {
namespace {

constexpr double kCertain = 1e-6;  // this close to 0 or 1, a sigmoid has no slope left
constexpr double kEnoughRows = 20;
constexpr double kRareShare = 0.1;

class HealthSignals final : public Metric {
 public:
  using Metric::Metric;
  size_t sum_count() const override { return kFirstClass + task().classes(); }

  void add(const Predictions& batch, MetricState& state) const override {
    for (size_t row = 0; row < batch.labels.size(); ++row) {
      const double weight = batch.weights[row];
      const double label = batch.labels[row];
      const double score = batch.scores[row * task().label.outputs()];
      state.sums[kRows] += weight > 0 ? 1 : 0;
      state.sums[kPositiveRows] += weight > 0 && label == 1 ? 1 : 0;
      state.sums[kWeight] += weight;
      state.sums[kScore] += weight * score;
      state.sums[kScoreSquared] += weight * score * score;
      if (task().label.kind == LabelKind::kNumber) {
        state.sums[kLoss] += weight * (score - label) * (score - label);
        state.sums[kLabel] += weight * label;
        state.sums[kLabelSquared] += weight * label * label;
        continue;
      }
      const double right = task().probability(batch, row, static_cast<size_t>(label));
      state.sums[kLoss] += weight * negative_log(right);
      state.sums[kCertainlyWrong] += right < kCertain ? weight : 0;
      state.sums[kFirstClass + static_cast<size_t>(label)] += weight;
    }
  }

  // Only what applies, and has enough rows behind it.
  MetricValues report(MetricState& state) const override {
    if (state.sums[kWeight] == 0) return {};
    const auto mean = [&](size_t sum) { return state.sums[sum] / state.sums[kWeight]; };
    const bool number = task().label.kind == LabelKind::kNumber;
    MetricValues signals;
    double constant_loss = mean(kLabelSquared) - mean(kLabel) * mean(kLabel);
    for (size_t index = 0; index < task().classes() && !number; ++index) {
      const double share = mean(kFirstClass + index);
      constant_loss += share * negative_log(share);
      if (share == 1) signals.push_back(undefined("only_class", task().class_name(index)));
    }
    if (state.sums[kRows] < kEnoughRows) return signals;
    if (task().label.kind == LabelKind::kBinary) {
      const double rarer = std::min(state.sums[kPositiveRows], state.sums[kRows] - state.sums[kPositiveRows]);
      if (rarer > 0 && rarer < kRareShare * state.sums[kRows]) signals.push_back(defined("rare_rows", rarer));
    }
    const double variance = std::max(0.0, mean(kScoreSquared) - mean(kScore) * mean(kScore));
    signals.push_back(defined("relative_spread", std::sqrt(variance) / std::max(std::abs(mean(kScore)), 1e-30)));
    signals.push_back(defined("certainly_wrong", mean(kCertainlyWrong)));
    if (constant_loss > 0) signals.push_back(defined("relative_loss", mean(kLoss) / constant_loss));
    return signals;
  }

 private:
  enum : size_t {
    kRows,
    kPositiveRows,
    kWeight,
    kScore,
    kScoreSquared,
    kLoss,
    kLabel,
    kLabelSquared,
    kCertainlyWrong,
    kFirstClass
  };
};

}  // namespace

MetricPtr make_health_signals(const Task& task) { return std::make_shared<HealthSignals>(task); }

bool HealthChecks::is_first_warning(std::string_view code, std::string_view subject) {
  return warned_.insert(fmt::format("{} {}", code, subject)).second;
}

void HealthChecks::check_predictions(const MetricValues& signals, std::string_view rows) {
  for (const MetricValue& sign : signals) {
    if (sign.name == "only_class" && is_first_warning("single_class", sign.label + std::string(rows))) {
      log_.warn("single_class",
                "label {} is {} in all {} rows; check that it is the right column, and how the rows were split",
                quote(sign.label), quote(sign.reason), rows);
    } else if (sign.name == "relative_spread" && sign.value < 1e-5 &&
               is_first_warning("constant_predictions", sign.label)) {
      log_.warn("constant_predictions",
                "every {} row gets the same prediction of {}; its keys may all be new, or a high rate or an unscaled "
                "dense feature may have killed the network's units",
                rows, quote(sign.label));
    } else if (sign.name == "certainly_wrong" && sign.value > 0.01 &&
               is_first_warning("saturated_predictions", sign.label)) {
      log_.warn("saturated_predictions",
                "predictions of {} are saturated: {:.0f}% of {} rows are certain and wrong; give large dense features "
                "`transform: log1p` (`rectool check-data` shows their ranges), or lower the rate",
                quote(sign.label), 100 * *sign.value, rows);
    }
  }
}

void HealthChecks::check_learning(const MetricValues& signals, uint64_t steps) {
  for (const MetricValue& sign : signals) {
    if (sign.name != "relative_loss" || sign.value < 0.99 || !is_first_warning("flat_loss", sign.label)) continue;
    log_.warn(
        "flat_loss",
        "after {}, the training loss of {} is not 1% better than always predicting its average; the rate may be too "
        "low or too high, or the features may say nothing about it",
        count_of(steps, "step"), quote(sign.label));
  }
}

void HealthChecks::check_movement(double first, double second) {
  if (std::abs(first - second) > 1e-5 * first) return;
  log_.warn("flat_loss", "the training loss has not moved from {:.4f} in two epochs; the rate may be too low", first);
}

void HealthChecks::check_inputs(const Dataset& data, const ScoreTotals& totals, std::string_view rows) {
  const Schema& schema = data.schema;
  warn_of_unmatched(schema, totals.unmatched, totals.rows, rows, log_);
  for (size_t slot = 0; slot < totals.filled.size() && static_cast<double>(totals.rows) >= kEnoughRows; ++slot) {
    const size_t sparse = schema.sparse.size();
    const std::string& name = slot < sparse ? schema.sparse[slot].name : schema.dense[slot - sparse].name;
    if (totals.filled[slot] > 0 || find_named(data.absent, name)) continue;
    log_.warn("empty_slot", "slot {} has no value in any {} row", quote(name), rows);
  }

  Names tables;
  for (size_t table = 0; table < totals.keys.size(); ++table) {
    if (2 * totals.unseen[table] <= totals.keys[table] || !is_first_warning("unseen_keys", schema.tables[table]))
      continue;
    tables.push_back(fmt::format("{} ({}%)", schema.tables[table], 100 * totals.unseen[table] / totals.keys[table]));
  }
  if (!tables.empty()) warn_of_unseen_keys(tables, rows, log_);
}

void warn_of_weak_result(const MetricValues& signals, std::string_view rows, Log& log) {
  // With fewer, the standard error of an AUC is over 0.05.
  constexpr double kEnoughRareRows = 30;
  constexpr double kClearlyWorse = 1.02;
  for (const MetricValue& sign : signals) {
    if (sign.name == "rare_rows" && sign.value < kEnoughRareRows) {
      log.warn(
          "few_to_judge_by",
          "only {:.0f} of the {} rows have the rarer value of {}, so its metrics are mostly chance; give more rows",
          *sign.value, rows, quote(sign.label));
    } else if (sign.name == "relative_loss" && sign.value > kClearlyWorse) {
      log.warn("baseline_wins",
               "on the {} rows, always predicting the average of {} beats the model, whose loss is {:.0f}% higher; its "
               "scores may rank well, but are not to be taken at their value",
               rows, quote(sign.label), 100 * (*sign.value - 1));
    }
  }
}

void warn_of_unmatched(const Schema& schema, std::span<const uint64_t> unmatched, uint64_t all, std::string_view rows,
                       Log& log) {
  for (size_t join = 0; join < unmatched.size(); ++join) {
    if (unmatched[join] == 0) continue;
    log.warn("join_unmatched",
             "{} of {} {} rows have a value of {} that its side file lacks; the joined columns are missing there",
             with_commas(unmatched[join]), with_commas(all), rows, quote(schema.joins[join]));
  }
}

void warn_of_unseen_keys(const Names& shares, std::string_view rows, Log& log) {
  log.warn("unseen_keys",
           "most {} keys were never seen in training, and read as zeros: {}; such a slot may be unique to each row "
           "(leave it out with --ignore), or be written differently in the two",
           rows, list_names(shares));
}

}  // namespace rectool
