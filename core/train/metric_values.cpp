#include "core/train/metric_values.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include <algorithm>
#include "core/base/text.h"
#include "core/base/text_table.h"

namespace rectool {
namespace {

std::string show(const MetricValue& metric, int digits) {
  return metric.value ? fmt::format("{:.{}f}", *metric.value, digits) : fmt::format("undefined ({})", metric.reason);
}

}  // namespace

std::optional<double> value_by_key(const MetricValues& values, const std::string& key) {
  const auto found = std::ranges::find(values, key, &MetricValue::key);
  return found != values.end() ? found->value : std::nullopt;
}

void write_metrics(const MetricValues& values, Json& object) {
  object["metrics"] = Json::object();
  object["undefined"] = Json::object();
  for (const MetricValue& metric : values) {
    object["metrics"][metric.label][metric.name] = metric.value ? Json(*metric.value) : Json();
    if (!metric.value) object["undefined"][metric.key()] = metric.reason;
  }
}

MetricValues read_metrics(const Json& object) {
  MetricValues values;
  for (const auto& label : object.at("metrics").items()) {
    for (const auto& entry : label.value().items()) {
      MetricValue& metric = values.emplace_back(MetricValue{label.key(), entry.key()});
      if (entry.value().is_null()) {
        metric.reason = object.at("undefined").at(metric.key());
      } else {
        metric.value = entry.value().get<double>();
      }
    }
  }
  return values;
}

std::string summarize(const MetricValues& values) {
  std::string line;
  for (const MetricValue& metric : values) {
    if (metric.detail) continue;
    const bool one_label = values.front().label == values.back().label;
    line += fmt::format("{}{} {}", line.empty() ? "" : "  ", printable(one_label ? metric.name : metric.key()),
                        show(metric, 4));
  }
  return line;
}

std::string tabulate(const MetricValues& values) {
  TextTable table("<<");
  for (const MetricValue& metric : values) table.add({printable(metric.key()), show(metric, 6)});
  return table.str();
}

}  // namespace rectool
