#pragma once

#include "core/config/scope.h"
#include "core/config/section.h"
#include "eval/metrics/metric.h"
#include "eval/metrics/part.h"

namespace rectool {

// The metric that decides which epoch is best.
struct Monitor {
  std::string key;  // "click.auc"; empty if no metric has a better and a worse
  bool higher_is_better = true;
};

struct TaskMetric {
  size_t label = 0;
  MetricPtr exact;
  MetricPtr running;  // in bounded memory, for training; null if there is no such form
  std::optional<bool> higher_is_better;
};

// How lists of items are measured.
struct ListEvalConfig {
  static constexpr std::array<std::string_view, 5> kMetrics{"recall", "ndcg", "hit", "mrr", "coverage"};

  std::string label;  // the item's column
  std::vector<size_t> lengths;
  std::optional<bool> drops_seen;  // It is absent until the training data has decided it.
  size_t validation_users = 0;
  Part part = Part::kAll;  // of the users

  // Gives each metric at each length, without values.
  MetricValues metrics() const;
};

// The `eval` section.
struct EvalConfig {
  std::vector<Task> tasks;  // by label
  std::vector<TaskMetric> metrics;
  std::optional<std::string> group_by;
  double negative_sample_rate = 1;        // of the data that is evaluated, other than a holdout
  std::optional<ListEvalConfig> ranking;  // With it, there are no tasks.
  Part part = Part::kAll;                 // of the rows; only a local run may take less than all

  // Gives what chance acts on: the row's group, or else the row. `place` counts the rows before it.
  uint64_t unit_of(uint64_t place, Key group) const { return group_by ? group : place; }
};

// Each metric goes to the labels that it fits. One that fits none is refused.
EvalConfig read_eval_config(Section eval, const std::vector<Label>& labels);
EvalConfig read_ranking_config(Section eval, const Schema& schema);

// For lists, the default is the first NDCG. Otherwise it is the first label's AUC or, if it has none, the first metric.
Monitor read_monitor(Section& train, const EvalConfig& eval);

ScopeRules eval_scopes();

}  // namespace rectool
