#pragma once

#include <utility>

#include <array>
#include "core/train/metric_values.h"
#include "kernels/random.h"

namespace rectool {

// A model's metrics on some data, and on that data without each of its folds in turn. How much those differ tells how
// much the metrics owe to chance. This is the delete-a-group jackknife (Kott 2001), and it fits any metric.
struct FoldedMetrics {
  MetricValues all;
  std::vector<MetricValues> without_fold;  // An empty fold has no entry.
  uint64_t rows = 0;
  uint64_t digest = 0;  // It is equal for two models if they were measured on the same rows.
};

// Divides what a model is measured on into folds. `Sums` collects the metrics of one, and has `merge`.
template <class Sums>
class Folds {
 public:
  explicit Folds(Sums empty) : empty_(std::move(empty)) {}

  // All that belongs to one unit, which is a row, a group or a user, is in one fold.
  Sums& of(uint64_t unit) {
    std::optional<Sums>& fold = folds_[substream(2, unit) % folds_.size()];
    return fold ? *fold : fold.emplace(empty_);
  }

  template <class Report>
  FoldedMetrics measure(const Report& report) const {
    const auto report_without = [&](const std::optional<Sums>* left_out) {
      Sums sums = empty_;
      for (const std::optional<Sums>& fold : folds_) {
        if (fold && &fold != left_out) sums.merge(*fold);
      }
      return report(sums);
    };
    FoldedMetrics metrics{.all = report_without(nullptr)};
    for (const std::optional<Sums>& fold : folds_) {
      if (fold) metrics.without_fold.push_back(report_without(&fold));
    }
    return metrics;
  }

 private:
  static constexpr size_t kCount = 20;

  Sums empty_;
  std::array<std::optional<Sums>, kCount> folds_;
};

}  // namespace rectool
