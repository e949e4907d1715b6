#include "core/data/infer/fitting.h"

#include <cmath>
#include <limits>
#include <numeric>

#include "core/data/values/quantiles.h"

namespace rectool {
namespace {

// Other values are bad rows, which training will name.
std::vector<double> numbers_in(const ColumnSample& column) {
  std::vector<double> numbers;
  for (const ColumnSample::Value& value : column.values) {
    const std::optional<bool> truth = parse_boolean(value.text, true);
    const double number = truth ? (*truth ? 1 : 0) : parse_number(value.text).value_or(NAN);
    if (std::abs(number) <= std::numeric_limits<float>::max()) numbers.push_back(number);
  }
  return numbers;
}

std::vector<double> numbers_of(const DataSample& sample, const std::string& name) {
  const std::optional<size_t> column = find_named(sample.columns, name);
  return column ? numbers_in(sample.columns[*column]) : std::vector<double>();
}

// A config is for people to read, and a float has no more digits than this.
Node as_float_text(double number) { return fmt::format("{}", static_cast<float>(number)); }

}  // namespace

void fit_edges(const Schema& schema, const DataSample& sample, Node& data) {
  for (const DenseSlot& slot : schema.dense) {
    if (!slot.by_quantiles || !slot.edges.empty()) continue;
    std::vector<Node> edges;
    for (const double edge : choose_edges(numbers_of(sample, slot.name))) edges.push_back(as_float_text(edge));
    data.child("dense").child(slot.name).set("edges", edges);
  }
}

void fit_label_scales(const Schema& schema, const DataSample& sample, Node& data) {
  constexpr double kSmallestScale = 1e-15;
  constexpr double kRounding = 1e-9;
  for (const Label& label : schema.labels) {
    if (label.kind != LabelKind::kNumber) continue;
    Node& options = data.child("label").child(label.name);
    const std::vector<double> numbers = numbers_of(sample, label.name);
    if (numbers.empty()) continue;
    const auto count = static_cast<double>(numbers.size());
    const double mean = std::accumulate(numbers.begin(), numbers.end(), 0.0) / count;
    double squares = 0;
    for (const double number : numbers) squares += (number - mean) * (number - mean);
    const double deviation = std::sqrt(squares / count);
    // What a constant label has of a deviation is the rounding of its mean.
    const bool varies = deviation > std::max(kSmallestScale, kRounding * std::abs(mean));
    if (options.find("center") == nullptr) options.set("center", as_float_text(mean));
    if (options.find("scale") == nullptr) options.set("scale", as_float_text(varies ? deviation : 1));
  }
}

}  // namespace rectool
