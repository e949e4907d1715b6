#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <numeric>
#include <tuple>

#include "eval/metric.h"

namespace rectool {
namespace {

// The area under the ROC curve, from groups of tied scores in ascending order. A tie counts half.
class RocArea {
 public:
  void add_tied(double positive, double negative) {
    area_ += positive * (negatives_ + negative / 2);
    positives_ += positive;
    negatives_ += negative;
  }

  double weight() const { return positives_ + negatives_; }
  std::optional<double> value() const {
    return positives_ > 0 && negatives_ > 0 ? std::optional(area_ / (positives_ * negatives_)) : std::nullopt;
  }

 private:
  double area_ = 0;
  double positives_ = 0;
  double negatives_ = 0;
};

RocArea exact_area(std::span<RankedRow> rows) {
  // Ordered by weight too, so that the sums do not depend on the order in which the rows came.
  std::ranges::sort(rows, {}, [](const RankedRow& row) { return std::pair(row.score, row.signed_weight); });
  RocArea area;
  for (auto row = rows.begin(); row != rows.end();) {
    double positive = 0;
    double negative = 0;
    const float score = row->score;
    do {
      (row->signed_weight > 0 ? positive : negative) += std::abs(row->signed_weight);
    } while (++row != rows.end() && row->score == score);
    area.add_tied(positive, negative);
  }
  return area;
}

// The first two sums count the negative and the positive rows.
class Ranking : public Metric {
 public:
  using Metric::Metric;
  size_t sum_count() const override { return 2; }

  void add(const Predictions& batch, MetricState& state) const final {
    for (size_t row = 0; row < batch.labels.size(); ++row) {
      if (batch.weights[row] == 0) continue;
      const bool positive = task().is_positive(batch, row);
      state.sums[positive ? 1 : 0] += 1;
      const auto score = static_cast<float>(task().probability(batch, row, *task().positive));
      keep({score, positive ? batch.weights[row] : -batch.weights[row]}, batch.groups[row], state);
    }
  }

 protected:
  virtual void keep(RankedRow row, Key group, MetricState& state) const = 0;

  MetricValues auc(const RocArea& area, const MetricState& state) const {
    return {area.value() ? defined("auc", *area.value()) : undefined("auc", census(state))};
  }

  static std::string census(const MetricState& state) {
    return fmt::format("{}, {}", count_of(static_cast<uint64_t>(state.sums[1]), "positive"),
                       count_of(static_cast<uint64_t>(state.sums[0]), "negative"));
  }
};

class ExactAuc final : public Ranking {
 public:
  using Ranking::Ranking;
  MetricValues report(MetricState& state) const override { return auc(exact_area(state.rows), state); }

 private:
  void keep(RankedRow row, Key /*group*/, MetricState& state) const override { state.rows.push_back(row); }
};

// Bins are even in the logarithm of the odds, by way of a float's own bits, so click rates of 1e-4 are told apart as
// finely as scores near a half: to 1 part in 64.
class HistogramAuc final : public Ranking {
 public:
  using Ranking::Ranking;
  size_t sum_count() const override { return 2 + 2 * kBins; }

  MetricValues report(MetricState& state) const override {
    RocArea area;
    for (size_t bin = 0; bin < kBins; ++bin) area.add_tied(state.sums[3 + 2 * bin], state.sums[2 + 2 * bin]);
    return auc(area, state);
  }

 private:
  static constexpr float kLowestOdds = 0x1p-24F;
  static constexpr float kHighestOdds = 0x1p24F;
  static constexpr int kDroppedBits = 23 - 6;
  static constexpr size_t kBins = (48 << 6) + 1;

  void keep(RankedRow row, Key /*group*/, MetricState& state) const override {
    const float odds = row.score < 1 ? std::max(row.score / (1 - row.score), kLowestOdds) : kHighestOdds;
    const size_t bin = (std::bit_cast<uint32_t>(odds) - std::bit_cast<uint32_t>(kLowestOdds)) >> kDroppedBits;
    state.sums[2 + 2 * bin + (row.signed_weight > 0 ? 1 : 0)] += std::abs(row.signed_weight);
  }
};

// The mean of each group's AUC, weighted by its rows (Zhou et al. 2018). Groups of one class have none.
class GroupAuc final : public Ranking {
 public:
  using Ranking::Ranking;

  MetricValues report(MetricState& state) const override {
    std::vector<size_t> order(state.rows.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](size_t row) { return state.groups[row]; });
    double total = 0;
    double weight = 0;
    std::vector<RankedRow> group;
    for (size_t i = 0; i < order.size(); ++i) {
      group.push_back(state.rows[order[i]]);
      if (i + 1 < order.size() && state.groups[order[i + 1]] == state.groups[order[i]]) continue;
      if (const RocArea area = exact_area(group); area.value()) {
        total += area.weight() * *area.value();
        weight += area.weight();
      }
      group.clear();
    }
    return {ratio("gauc", total, weight, "no group has both classes; " + census(state))};
  }

 private:
  void keep(RankedRow row, Key group, MetricState& state) const override {
    state.rows.push_back(row);
    state.groups.push_back(group);
  }
};

}  // namespace

MetricPtr make_exact_auc(const Task& task) { return std::make_shared<ExactAuc>(task); }
MetricPtr make_histogram_auc(const Task& task) { return std::make_shared<HistogramAuc>(task); }
MetricPtr make_group_auc(const Task& task) { return std::make_shared<GroupAuc>(task); }

}  // namespace rectool
