#pragma once

#include <set>

#include "core/train/run_context.h"
#include "core/train/scoring_pass.h"
#include "eval/metrics/metric.h"

namespace rectool {

// The signs by which a pass over one task is judged. Its values are for HealthChecks, not for reports.
MetricPtr make_health_signals(const Task& task);

// Says in words, once each, what a falling loss or a plausible metric can hide.
class HealthChecks {
 public:
  explicit HealthChecks(Log& log) : log_(log) {}

  // `rows` says whose signs they are: "training", "validation".
  void check_predictions(const MetricValues& signals, std::string_view rows);
  // For training that has had time to learn something.
  void check_learning(const MetricValues& signals, uint64_t steps);
  // For the mean losses of the first two epochs, which catches a random start that happens to beat the average.
  void check_movement(double first, double second);
  // For slots that have gone empty, and keys that the model does not know.
  void check_inputs(const Dataset& data, const ScoreTotals& totals, std::string_view rows);

 private:
  bool is_first_warning(std::string_view code, std::string_view subject);

  Log& log_;
  std::set<std::string> warned_;
};

// Warns if the metrics that a command ends with rest on too few rows, or hide a loss above that of a constant.
void warn_of_weak_result(const MetricValues& signals, std::string_view rows, Log& log);

// `unmatched` counts, for each join, some of `all` the rows.
void warn_of_unmatched(const Schema& schema, std::span<const uint64_t> unmatched, uint64_t all, std::string_view rows,
                       Log& log);

// Each of the `shares` is such as "user (58%)".
void warn_of_unseen_keys(const Names& shares, std::string_view rows, Log& log);

}  // namespace rectool
