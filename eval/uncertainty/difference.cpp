#include "eval/uncertainty/difference.h"

#include <algorithm>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>
#include <numeric>

namespace rectool {
namespace {

using Values = std::vector<double>;

// An undefined value is NaN here, so that all which is computed from it is NaN too.
double value_in(const MetricValues& metrics, const std::string& key) {
  return value_by_key(metrics, key).value_or(NAN);
}

double mean_of(const Values& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double sum_of_squares(const Values& values) {
  const double mean = mean_of(values);
  return std::accumulate(values.begin(), values.end(), 0.0,
                         [&](double sum, double value) { return sum + (value - mean) * (value - mean); });
}

std::optional<double> mean_on_all(std::span<const FoldedMetrics> side, const std::string& key) {
  Values values;
  for (const FoldedMetrics& each : side) values.push_back(value_in(each.all, key));
  return std::isnan(mean_of(values)) ? std::nullopt : std::optional(mean_of(values));
}

// The two variances are estimated from few values each, so the degrees of freedom are Satterthwaite's.
double half_width(const Difference& difference, double folds, double seeds) {
  const double rows = difference.variance_from_rows;
  const double runs = difference.variance_from_seeds;
  if (rows + runs == 0) return 0;
  const double share = rows / (rows + runs);
  const double freedom = 1 / (share * share / (folds - 1) + (runs > 0 ? (1 - share) * (1 - share) / (seeds - 1) : 0));
  return quantile(boost::math::students_t(freedom), 0.975) * std::sqrt(rows + runs);
}

void add_interval(Difference& difference, std::span<const FoldedMetrics> a, std::span<const FoldedMetrics> b,
                  Repeats repeats) {
  const std::string key = difference.key();
  const size_t fold_count = a.front().without_fold.size();
  if (fold_count < 2 || b.front().without_fold.size() != fold_count) return;
  const auto folds = static_cast<double>(fold_count);
  const auto pairs = static_cast<double>(a.size());
  Values by_fold(fold_count);
  Values by_pair;
  for (size_t pair = 0; pair < a.size(); ++pair) {
    by_pair.push_back(value_in(b[pair].all, key) - value_in(a[pair].all, key));
    for (size_t fold = 0; fold < fold_count; ++fold)
      by_fold[fold] +=
          (value_in(b[pair].without_fold.at(fold), key) - value_in(a[pair].without_fold.at(fold), key)) / pairs;
  }
  difference.variance_from_rows = sum_of_squares(by_fold) * (folds - 1) / folds;
  if (repeats == Repeats::kSeeds && a.size() > 1)
    difference.variance_from_seeds = sum_of_squares(by_pair) / (pairs - 1) / pairs;
  if (!std::isfinite(difference.variance_from_rows + difference.variance_from_seeds)) return;
  const double half = half_width(difference, folds, pairs);
  difference.interval = {*difference.value() - half, *difference.value() + half};
}

}  // namespace

std::vector<Difference> differences(std::span<const FoldedMetrics> a, std::span<const FoldedMetrics> b,
                                    Repeats repeats) {
  std::vector<Difference> all;
  for (const MetricValue& metric : a.front().all) {
    if (std::ranges::count(b.front().all, metric.key(), &MetricValue::key) == 0) continue;
    Difference& difference = all.emplace_back(Difference{.label = metric.label,
                                                         .name = metric.name,
                                                         .a = mean_on_all(a, metric.key()),
                                                         .b = mean_on_all(b, metric.key()),
                                                         .detail = metric.detail});
    if (difference.value()) add_interval(difference, a, b, repeats);
  }
  return all;
}

Outcome outcome_of(const Difference& difference, bool higher_is_better) {
  const std::optional<Difference::Bounds>& interval = difference.interval;
  if (!interval || (interval->low <= 0 && interval->high >= 0)) return Outcome::kCannotTell;
  return (interval->low > 0) == higher_is_better ? Outcome::kBetter : Outcome::kWorse;
}

std::optional<Remedy> remedy_for(const Difference& difference, size_t seeds) {
  constexpr double kErrorsToTell = 2.1;
  constexpr double kMaxSeeds = 100;
  constexpr double kMaxData = 1000;
  const double allowed = std::pow(*difference.value() / kErrorsToTell, 2);
  if (allowed > difference.variance_from_rows && difference.variance_from_seeds > 0) {
    const double needed =
        difference.variance_from_seeds * static_cast<double>(seeds) / (allowed - difference.variance_from_rows);
    if (needed <= kMaxSeeds) return Remedy{std::max(seeds + 1, static_cast<size_t>(std::ceil(needed)))};
  }
  const double variance = difference.variance_from_rows + difference.variance_from_seeds;
  if (variance >= kMaxData * allowed) return std::nullopt;
  return Remedy{.times_the_data = std::max(2.0, std::ceil(variance / allowed))};
}

}  // namespace rectool
