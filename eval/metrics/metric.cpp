#include "eval/metrics/metric.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

namespace rectool {

void MetricState::merge(const MetricState& other) {
  std::ranges::transform(sums, other.sums, sums.begin(), std::plus());
  rows.insert(rows.end(), other.rows.begin(), other.rows.end());
  groups.insert(groups.end(), other.groups.begin(), other.groups.end());
}

double negative_log(double probability) {
  return -std::log(std::max(probability, std::numeric_limits<double>::epsilon()));
}

}  // namespace rectool
