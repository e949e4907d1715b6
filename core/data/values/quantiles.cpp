#include "core/data/values/quantiles.h"

namespace rectool {

std::vector<double> choose_edges(std::vector<double> values) {
  constexpr size_t kIntervals = 16;
  constexpr size_t kFewValues = 200;
  constexpr size_t kMinRowsPerValue = 20;
  if (values.empty()) return {0};
  std::vector<double> edges;
  const auto add_quantiles = [&] {
    for (size_t i = 0; i <= kIntervals; ++i) edges.push_back(values[i * (values.size() - 1) / kIntervals]);
  };
  // Models compute in floats, so edges must differ as floats.
  const auto sort_and_thin = [](std::vector<double>& numbers) {
    std::ranges::sort(numbers);
    const auto is_same = [](double a, double b) { return static_cast<float>(a) == static_cast<float>(b); };
    numbers.erase(std::unique(numbers.begin(), numbers.end(), is_same), numbers.end());
  };

  std::ranges::sort(values);
  add_quantiles();
  const size_t rows = values.size();
  sort_and_thin(values);
  // Where few values repeat, the second quantiles would lie right beside the first.
  if (10 * values.size() < 9 * rows) add_quantiles();
  // A common amount, such as a list price, often means something that its neighbours do not.
  if (values.size() <= kFewValues && values.size() * kMinRowsPerValue <= rows) return values;
  sort_and_thin(edges);
  return edges;
}

}  // namespace rectool
