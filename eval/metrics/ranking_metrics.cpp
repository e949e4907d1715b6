#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <numeric>
#include <tuple>

#include "eval/metrics/metric.h"

namespace rectool {
namespace {

// The area under the ROC curve, from groups of tied scores in ascending order. A tie counts half.
class RocArea {
 public:
  void add_tied(const ScoreBin& tied) {
    area_ += tied.positives * (negatives_ + tied.negatives / 2);
    positives_ += tied.positives;
    negatives_ += tied.negatives;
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

using TakeTie = std::function<void(const ScoreBin&)>;

void for_each_tie(std::span<ScoredRow> rows, const TakeTie& take) {
  // Ordered by weight too, so that the sums do not depend on the order in which the rows came.
  const auto rank = [](const ScoredRow& row) { return std::pair(row.score, row.signed_weight); };
  if (!std::ranges::is_sorted(rows, {}, rank)) std::ranges::sort(rows, {}, rank);
  for (auto row = rows.begin(); row != rows.end();) {
    ScoreBin tied{row->score};
    do {
      (row->signed_weight > 0 ? tied.positives : tied.negatives) += std::abs(row->signed_weight);
    } while (++row != rows.end() && row->score == tied.score);
    take(tied);
  }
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
  virtual void keep(ScoredRow row, Key group, MetricState& state) const = 0;

  static std::string describe_counts(const MetricState& state) {
    return fmt::format("{}, {}", count_of(static_cast<uint64_t>(state.sums[1]), "positive"),
                       count_of(static_cast<uint64_t>(state.sums[0]), "negative"));
  }
};

class Auc : public Ranking {
 public:
  using Ranking::Ranking;

  MetricValues report(MetricState& state) const final {
    RocArea area;
    list_ties(state, [&](const ScoreBin& tied) { area.add_tied(tied); });
    return {area.value() ? defined("auc", *area.value()) : undefined("auc", describe_counts(state))};
  }

  // Bins are equally long on the ROC curve, so rare positives get as many as the negatives.
  LabelScores scores(MetricState& state) const final {
    constexpr double kBinLength = 2.0 / 40;
    ScoreBin all;
    list_ties(state, [&](const ScoreBin& tied) { all.merge(tied); });
    if (all.positives == 0 || all.negatives == 0) return {};
    std::vector<ScoreBin> bins;
    list_ties(state, [&](const ScoreBin& tied) {
      if (bins.empty() || bins.back().positives / all.positives + bins.back().negatives / all.negatives >= kBinLength)
        bins.emplace_back();
      bins.back().merge(tied);
    });
    return {task().label.name, std::move(bins)};
  }

 private:
  // Lists the groups of tied scores in ascending order.
  virtual void list_ties(MetricState& state, const TakeTie& take) const = 0;
};

class ExactAuc final : public Auc {
 public:
  using Auc::Auc;

 private:
  void list_ties(MetricState& state, const TakeTie& take) const override { for_each_tie(state.rows, take); }
  void keep(ScoredRow row, Key /*group*/, MetricState& state) const override { state.rows.push_back(row); }
};

// Bins are even in the logarithm of the odds, by way of a float's own bits, so click rates of 1e-4 are told apart as
// finely as scores near a half: to 1 part in 64.
class HistogramAuc final : public Auc {
 public:
  using Auc::Auc;
  size_t sum_count() const override { return 2 + 2 * kBins; }

 private:
  static constexpr float kLowestOdds = 0x1p-24F;
  static constexpr float kHighestOdds = 0x1p24F;
  static constexpr int kDroppedBits = 23 - 6;
  static constexpr size_t kBins = (48 << 6) + 1;

  void list_ties(MetricState& state, const TakeTie& take) const override {
    for (uint32_t bin = 0; bin < kBins; ++bin) {
      const uint32_t middle = (2 * bin + 1) << (kDroppedBits - 1);
      const double odds = std::bit_cast<float>(std::bit_cast<uint32_t>(kLowestOdds) + middle);
      const ScoreBin tied{odds / (1 + odds), state.sums[3 + 2 * bin], state.sums[2 + 2 * bin]};
      if (tied.weight() > 0) take(tied);
    }
  }

  void keep(ScoredRow row, Key /*group*/, MetricState& state) const override {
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
    std::vector<ScoredRow> group;
    for (size_t i = 0; i < order.size(); ++i) {
      group.push_back(state.rows[order[i]]);
      if (i + 1 < order.size() && state.groups[order[i + 1]] == state.groups[order[i]]) continue;
      RocArea area;
      for_each_tie(group, [&](const ScoreBin& tied) { area.add_tied(tied); });
      if (area.value()) {
        total += area.weight() * *area.value();
        weight += area.weight();
      }
      group.clear();
    }
    return {ratio("gauc", total, weight, "no group has both classes; " + describe_counts(state))};
  }

 private:
  void keep(ScoredRow row, Key group, MetricState& state) const override {
    state.rows.push_back(row);
    state.groups.push_back(group);
  }
};

}  // namespace

std::optional<double> area_under_roc(std::span<ScoredRow> rows) {
  RocArea area;
  for_each_tie(rows, [&](const ScoreBin& tied) { area.add_tied(tied); });
  return area.value();
}

MetricPtr make_exact_auc(const Task& task) { return std::make_shared<ExactAuc>(task); }
MetricPtr make_histogram_auc(const Task& task) { return std::make_shared<HistogramAuc>(task); }
MetricPtr make_group_auc(const Task& task) { return std::make_shared<GroupAuc>(task); }

}  // namespace rectool
