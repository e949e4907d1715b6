#include "core/data/infer/whole_numbers.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <vector>

#include "core/data/values/moments.h"

namespace rectool {
namespace {

// With so few values, a vector for each is learned as easily as a curve.
constexpr size_t kFewValues = 12;
// Beyond this, nothing that people count or pay is likely.
constexpr double kLargestQuantity = 1e12;
constexpr double kNeighbourShare = 0.05;
constexpr double kMinExplained = 0.005;

// The labels of the rows that have one value, in the order of the values.
using ValueGroups = std::vector<Moments>;

// Gives the share of the label's variance that is explained by predicting each value from the nearest other values.
double explained_by_neighbours(const ValueGroups& groups, const Moments& all) {
  std::vector<Moments> before(1);
  for (const Moments& group : groups) {
    before.push_back(before.back());
    before.back().merge(group);
  }
  const double reach = std::max(kNeighbourShare * all.count, 50.0);
  double error = 0;
  for (size_t i = 0, first = 0, end = 0; i < groups.size(); ++i) {
    while (first + 1 < i && before[i].count - before[first + 1].count >= reach) ++first;
    while (end < groups.size() && (end <= i + 1 || before[end].count - before[i + 1].count < reach)) ++end;
    const double others = before[end].count - before[first].count - groups[i].count;
    const double predicted = others > 0 ? (before[end].sum - before[first].sum - groups[i].sum) / others : all.mean();
    error += groups[i].scatter() + groups[i].count * std::pow(groups[i].mean() - predicted, 2);
  }
  return 1 - error / all.scatter();
}

// Gives the share that the value itself explains at the least, judged by the values that repeat.
double explained_by_value(const ValueGroups& groups, const Moments& all) {
  double within = 0;
  double freedom = 0;
  for (const Moments& group : groups) {
    within += group.scatter();
    freedom += std::max(group.count - 1, 0.0);
  }
  return freedom > 0 ? 1 - within / freedom / all.variance() - 2 * std::sqrt(2 / freedom) : 0;
}

// Prices and durations seldom repeat, and have a long tail. Ids are spread evenly, or else some are very common.
bool has_shape_of_amounts(std::vector<double> values) {
  std::ranges::sort(values);
  const auto quantile = [&](double share) {
    return values[static_cast<size_t>(share * static_cast<double>(values.size()))];
  };
  const size_t common = values.size() / 100 + 2;
  for (size_t i = common; i < values.size(); ++i) {
    if (values[i] == values[i - common]) return false;
  }
  return values.size() >= 200 && quantile(0.9) - quantile(0.5) > 2 * (quantile(0.5) - quantile(0.1));
}

}  // namespace

NumberVerdict judge_whole_numbers(std::span<const LabelledNumber> numbers, const NameHints& name) {
  if (name.id) return {false, "whole numbers under an id's name"};
  std::map<double, Moments> by_value;
  std::vector<double> values;
  Moments labels;
  for (const LabelledNumber& number : numbers) {
    Moments& group = by_value[number.value];
    values.push_back(number.value);
    if (!std::isfinite(number.label)) continue;
    group.add(number.label);
    labels.add(number.label);
  }
  if (by_value.size() <= kFewValues) return {false, "only a few different numbers"};
  if (name.quantity) return {true, "whole numbers under a quantity's name"};
  if (by_value.rbegin()->first > kLargestQuantity) return {false, "very long whole numbers"};

  ValueGroups groups;
  for (const auto& entry : by_value) groups.push_back(entry.second);
  const bool has_labels = labels.variance() > 0;
  const double by_itself = has_labels ? explained_by_value(groups, labels) : 0;
  const double by_neighbours = has_labels ? explained_by_neighbours(groups, labels) : 0;
  // In a small sample, chance explains something too.
  if (has_labels && by_neighbours > std::max({kMinExplained, 10 / labels.count, by_itself / 2}))
    return {true, "the label follows the size of the numbers"};
  if (by_itself <= 0 && has_shape_of_amounts(values)) return {true, "whole numbers with few repeats and a long tail"};
  return {false, "the label does not follow the size of the numbers"};
}

}  // namespace rectool
