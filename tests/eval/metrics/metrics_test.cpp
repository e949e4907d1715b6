#include <map>

#include "eval/metrics/metric.h"
#include "tests/support/catch.h"
#include "tests/support/fixtures.h"

namespace rectool::test {
namespace {

const Task kBinary{.label = {"y"}, .positive = 1};
const Task kThreeClasses{.label = {"y", LabelKind::kClass, {"a", "b", "c"}}};

struct Rows {
  std::vector<float> scores;
  std::vector<float> labels;
  std::vector<float> weights = std::vector<float>(labels.size(), 1);
  std::vector<Key> groups = std::vector<Key>(labels.size());
};

// Each part is seen by a state of its own, as by a worker, and the states are merged.
std::map<std::string, MetricValue> measure(const MetricPtr& metric, const std::vector<Rows>& parts) {
  const MetricState empty{.sums = std::vector<double>(metric->sum_count())};
  MetricState all = empty;
  for (const Rows& rows : parts) {
    MetricState state = empty;
    metric->add({rows.scores, rows.labels, rows.weights, rows.groups}, state);
    all.merge(state);
  }
  std::map<std::string, MetricValue> values;
  for (const MetricValue& value : metric->report(all)) values[value.name] = value;
  return values;
}

double value(const MetricPtr& metric, const std::vector<Rows>& parts) {
  return measure(metric, parts).begin()->second.value.value();
}

TEST_CASE("AUC merges states, not results") {
  const std::vector<Rows> workers{{{0.1F, 0.2F}, {0, 1}}, {{0.8F, 0.9F}, {0, 1}}};
  CHECK(value(make_exact_auc(kBinary), workers) == 0.75);
  CHECK(value(make_histogram_auc(kBinary), workers) == 0.75);
}

TEST_CASE("AUC is the weighted share of pairs in the right order, a tie counting half") {
  Random random(1);
  Rows rows;
  for (int i = 0; i < 300; ++i) {
    rows.labels.push_back(static_cast<float>(random.below(2)));
    rows.scores.push_back((static_cast<float>(random.below(10)) + rows.labels.back()) / 10);
    rows.weights.push_back(static_cast<float>(random.below(4)));
    rows.groups.push_back(0);
  }
  double right = 0;
  double pairs = 0;
  for (size_t p = 0; p < 300; ++p) {
    for (size_t n = 0; n < 300; ++n) {
      const double weight = rows.labels[p] > rows.labels[n] ? rows.weights[p] * rows.weights[n] : 0;
      pairs += weight;
      right += weight * (rows.scores[p] > rows.scores[n] ? 1 : rows.scores[p] == rows.scores[n] ? 0.5 : 0);
    }
  }
  for (const auto make : {make_exact_auc, make_histogram_auc, make_group_auc})
    CHECK(value(make(kBinary), {rows}) == Approx(right / pairs));
}

TEST_CASE("the running AUC resolves scores that crowd near 0") {
  Random random(2);
  Rows rows;
  for (int i = 0; i < 20'000; ++i) {
    rows.labels.push_back(static_cast<float>(i % 2));
    rows.scores.push_back(static_cast<float>(
        1e-5 * std::exp(0.3 * (random.symmetric(1) + random.symmetric(1) + static_cast<float>(i % 2)))));
  }
  rows = {rows.scores, rows.labels};
  CHECK(value(make_histogram_auc(kBinary), {rows}) == Approx(value(make_exact_auc(kBinary), {rows})).margin(2e-4));
}

TEST_CASE("group AUC weighs each group by its rows, across workers, and skips groups of one class") {
  const std::vector<Rows> workers{{{0.9F, 0.1F, 0.5F}, {1, 1, 1}, {1, 1, 1}, {1, 2, 3}},
                                  {{0.2F, 0.3F, 0.4F}, {0, 0, 0}, {1, 1, 1}, {1, 1, 2}}};
  CHECK(value(make_group_auc(kBinary), workers) == Approx((3 * 1.0 + 2 * 0.0) / 5));
}

TEST_CASE("pointwise metrics") {
  const std::vector<Rows> rows{{{0.75F, 0.25F}, {1, 1}, {3, 1}}, {{0.5F}, {0}}};
  CHECK(value(make_logloss(kBinary), rows) == Approx(-(3 * std::log(0.75) + std::log(0.25) + std::log(0.5)) / 5));
  CHECK(value(make_calibration(kBinary), rows) == Approx((3 * 0.75 + 0.25 + 0.5) / 4));
  CHECK(value(make_accuracy(kBinary), rows) == Approx(0.8));
  CHECK(value(make_mae(kBinary), rows) == Approx((3 * 0.25 + 0.75 + 0.5) / 5));
  CHECK(value(make_rmse(kBinary), rows) == Approx(std::sqrt((3 * 0.0625 + 0.5625 + 0.25) / 5)));
}

TEST_CASE("precision and recall, per class, macro and micro") {
  // Predicted a, a, b, b; truly a, b, b, c.
  auto values = measure(make_precision_recall(kThreeClasses), {{{1, 0, 0, 1, 0, 0, 0, 1, 0, 0, 1, 0}, {0, 1, 1, 2}}});
  CHECK(values["precision_a"].value == 0.5);
  CHECK(values["recall_a"].value == 1.0);
  CHECK(values["recall_c"].value == 0.0);
  CHECK(values["precision_c"].reason == "no row was predicted as class 'c'");
  CHECK_FALSE(values["macro_precision"].value);
  CHECK(*values["macro_recall"].value == Approx(0.5));
  CHECK(*values["macro_f1"].value == Approx((2.0 / 3 + 0.5 + 0) / 3));
  CHECK(values["micro_f1"].value == 0.5);
}

TEST_CASE("without rows, every metric is undefined and says why") {
  for (const auto make : {make_exact_auc, make_histogram_auc, make_group_auc, make_logloss, make_calibration,
                          make_accuracy, make_precision_recall, make_rmse, make_mae}) {
    for (const auto& entry : measure(make(kBinary), {})) {
      CHECK_FALSE(entry.second.value);
      CHECK_FALSE(entry.second.reason.empty());
    }
  }
}

TEST_CASE("with one class, what needs both is undefined") {
  const std::vector<Rows> rows{{{0.1F, 0.2F, 0.3F, 0.9F}, {0, 0, 0, 0}}};
  CHECK(measure(make_exact_auc(kBinary), rows)["auc"].reason == "0 positives, 4 negatives");
  CHECK_FALSE(measure(make_group_auc(kBinary), rows)["gauc"].value);
  CHECK_FALSE(measure(make_calibration(kBinary), rows)["calibration"].value);
  CHECK_FALSE(measure(make_precision_recall(kBinary), rows)["recall"].value);
  CHECK(value(make_accuracy(kBinary), rows) == 0.75);
}

}  // namespace
}  // namespace rectool::test
