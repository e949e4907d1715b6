#include "eval/uncertainty/difference.h"

#include "tests/support/catch.h"

namespace rectool {
namespace {

struct RunningMean {
  double sum = 0;
  double count = 0;

  void merge(const RunningMean& other) {
    sum += other.sum;
    count += other.count;
  }
};

FoldedMetrics mean_of_rows(const std::vector<double>& rows, double shift) {
  Folds folds(RunningMean{});
  for (size_t row = 0; row < rows.size(); ++row) folds.of(row).merge({rows[row] + shift, 1});
  return folds.measure([](const RunningMean& mean) { return MetricValues{{"y", "mean", mean.sum / mean.count}}; });
}

TEST_CASE("an interval has the true difference about 95 times in 100, whatever makes the noise") {
  const auto [row_noise, seed_noise] = GENERATE(std::pair(1.0F, 0.0F), std::pair(0.0F, 1.0F), std::pair(1.0F, 0.1F));
  constexpr double kTruth = 0.25;
  constexpr int kRounds = 400;
  Random random(1);
  int covered = 0;
  for (int round = 0; round < kRounds; ++round) {
    std::vector<double> rows(200);
    for (double& row : rows) row = random.symmetric(row_noise);
    std::vector<FoldedMetrics> a;
    std::vector<FoldedMetrics> b;
    for (int seed = 0; seed < 3; ++seed) {
      a.push_back(mean_of_rows(std::vector<double>(rows.size()), random.symmetric(seed_noise)));
      b.push_back(mean_of_rows(rows, kTruth + random.symmetric(seed_noise)));
    }
    const Difference::Bounds interval = *differences(a, b, Repeats::kSeeds).front().interval;
    covered += interval.low <= kTruth && kTruth <= interval.high ? 1 : 0;
  }
  CHECK(covered >= 0.91 * kRounds);
  CHECK(covered <= 0.99 * kRounds);
}

TEST_CASE("without noise in the rows, the interval is Student's") {
  const std::vector<double> rows(100);
  const std::vector a(3, mean_of_rows(rows, 0));
  const std::vector b{mean_of_rows(rows, 1), mean_of_rows(rows, 2), mean_of_rows(rows, 3)};
  const Difference difference = differences(a, b, Repeats::kSeeds).front();
  CHECK(difference.interval->high == Approx(2 + 4.302653 / std::sqrt(3)));
  CHECK(outcome_of(difference, true) == Outcome::kCannotTell);
  CHECK(remedy_for(difference, 3)->seeds == 4U);
}

TEST_CASE("one unit gives no interval") {
  const std::vector one{mean_of_rows({1}, 0)};
  CHECK_FALSE(differences(one, one, Repeats::kSeeds).front().interval);
}

}  // namespace
}  // namespace rectool
