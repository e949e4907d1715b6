#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/json.h"

namespace rectool {

// A metric's result. One that has no meaning has no value, and a reason.
struct MetricValue {
  std::string label;
  std::string name;
  std::optional<double> value;
  std::string reason;
  bool detail = false;  // left out where there is room for only a line

  std::string key() const { return label + "." + name; }
};

using MetricValues = std::vector<MetricValue>;

// Gives nothing if the metric is absent or undefined.
std::optional<double> value_by_key(const MetricValues& values, const std::string& key);

// Sets "metrics" ({label: {name: value or null}}) and "undefined" ({"label.name": reason}) in `object`.
void write_metrics(const MetricValues& values, Json& object);
MetricValues read_metrics(const Json& object);

// Gives a line such as "auc 0.7912  logloss 0.4501" or "auc undefined (0 positives, 4 negatives)". With several labels,
// each name has its label.
std::string summarize(const MetricValues& values);
// Every value, a line each.
std::string tabulate(const MetricValues& values);

}  // namespace rectool
