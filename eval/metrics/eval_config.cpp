#include "eval/metrics/eval_config.h"
#include "core/data/data_config.h"

#include <algorithm>
#include <array>

namespace rectool {
namespace {

enum class Needs { kPositiveClass, kClasses, kOneNumber };

struct MetricType {
  std::string_view name;
  Needs needs;
  MetricPtr (*exact)(const Task&);
  MetricPtr (*running)(const Task&);
  std::optional<bool> higher_is_better;

  bool fits(const Task& task) const {
    if (needs == Needs::kPositiveClass) return task.positive.has_value();
    return task.label.kind != (needs == Needs::kClasses ? LabelKind::kNumber : LabelKind::kClass);
  }
};

constexpr std::array<MetricType, 8> kMetricTypes{{
    {"auc", Needs::kPositiveClass, make_exact_auc, make_histogram_auc, true},
    {"gauc", Needs::kPositiveClass, make_group_auc, nullptr, true},
    {"logloss", Needs::kClasses, make_logloss, make_logloss, false},
    {"calibration", Needs::kPositiveClass, make_calibration, make_calibration, std::nullopt},
    {"accuracy", Needs::kClasses, make_accuracy, make_accuracy, true},
    {"precision_recall", Needs::kClasses, make_precision_recall, make_precision_recall, true},
    {"rmse", Needs::kOneNumber, make_rmse, make_rmse, false},
    {"mae", Needs::kOneNumber, make_mae, make_mae, false},
}};

const MetricType& metric_type(std::string_view name) { return kMetricTypes[*find_named(kMetricTypes, name)]; }

Names default_metrics(const Task& task) {
  if (task.label.kind == LabelKind::kNumber) return {"rmse", "mae"};
  return task.positive ? Names{"auc", "logloss"} : Names{"logloss", "accuracy"};
}

std::vector<Task> read_tasks(Section& eval, const std::vector<Label>& labels) {
  const std::optional<std::string> positive = eval.text("positive_label");
  const double threshold = eval.number("threshold", {.high = 1}).value_or(0.5);
  std::vector<Task> tasks;
  bool positive_found = false;
  for (const Label& label : labels) {
    Task& task = tasks.emplace_back(Task{.label = label, .threshold = threshold});
    if (label.kind == LabelKind::kNumber) continue;
    if (task.classes() == 2) task.positive = 1;
    for (size_t index = 0; index < task.classes(); ++index) {
      if (task.class_name(index) != positive) continue;
      task.positive = index;
      positive_found = true;
    }
  }
  if (positive && !positive_found) eval.fail("positive_label", "no label has the class {}", quote(*positive));
  return tasks;
}

Names read_metric_names(Section& eval, const std::vector<Task>& tasks) {
  Names names = eval.names("metrics");
  const Names known = names_of(kMetricTypes);
  for (const std::string& name : names) {
    if (!find_named(kMetricTypes, name)) {
      eval.fail("metrics", "unknown metric {}{}\n  one of {}", quote(name), suggestion(name, known), list_names(known));
    }
    if (std::ranges::count(names, name) > 1) eval.fail("metrics", "{} is given twice", quote(name));
    const MetricType& type = metric_type(name);
    if (std::ranges::any_of(tasks, [&](const Task& task) { return type.fits(task); })) continue;
    const Task& task = tasks.front();
    const bool number = task.label.kind == LabelKind::kNumber;
    eval.fail("metrics", "{} does not fit label {}, which {}\n  use {}{}", name, quote(task.label.name),
              number ? "is a number" : fmt::format("has {} classes", task.classes()), list_names(default_metrics(task)),
              !number && type.needs == Needs::kPositiveClass ? ", or name a class with eval.positive_label" : "");
  }
  return names;
}

}  // namespace

ScopeRules eval_scopes() {
  static constexpr auto kRules = std::to_array<ScopeRule>({
      {"eval.metrics", kReadingScope},
      {"eval.group_by", kReadingScope},
      {"eval.threshold", kReadingScope},
      {"eval.positive_label", kReadingScope},
      {"eval.k", kReadingScope},
      {"eval.seen", kReadingScope},
      {"eval.validation_users", kReadingScope},
      // It describes the run's own validation files.
      {"eval.negative_sample_rate", kReadingScope.not_inherited_by(kContinuing)},
  });
  return kRules;
}

EvalConfig read_eval_config(Section eval, const std::vector<Label>& labels) {
  EvalConfig config{.tasks = read_tasks(eval, labels)};
  const Names asked = read_metric_names(eval, config.tasks);
  for (size_t label = 0; label < labels.size(); ++label) {
    const Task& task = config.tasks[label];
    Names names = asked;
    std::erase_if(names, [&](const std::string& name) { return !metric_type(name).fits(task); });
    for (const std::string& name : names.empty() ? default_metrics(task) : names) {
      const MetricType& type = metric_type(name);
      config.metrics.push_back(
          {label, type.exact(task), type.running != nullptr ? type.running(task) : nullptr, type.higher_is_better});
    }
  }

  const auto uses = [&](std::string_view name) { return std::ranges::count(asked, name) > 0; };
  if (uses("gauc")) eval.require("group_by", "name the column, such as the user, within which gauc ranks");
  if (!uses("gauc")) eval.drop_if_overruled("group_by", {"metrics"});
  config.group_by = eval.text("group_by");
  if (config.group_by && !uses("gauc")) eval.fail("group_by", "applies only when eval.metrics has gauc");
  if (!uses("accuracy") && !uses("precision_recall")) {
    eval.drop_if_overruled("threshold", {"metrics"});
    if (eval.has("threshold"))
      eval.fail("threshold", "applies only when eval.metrics has accuracy or precision_recall");
  }
  config.negative_sample_rate = read_negative_sample_rate(eval, labels);
  eval.finish();
  return config;
}

MetricValues ListEvalConfig::metrics() const {
  MetricValues all;
  for (const size_t length : lengths) {
    for (const std::string_view metric : kMetrics) all.push_back({label, fmt::format("{}@{}", metric, length)});
  }
  return all;
}

EvalConfig read_ranking_config(Section eval, const Schema& schema) {
  constexpr size_t kLongestList = 1000;
  ListEvalConfig ranking{.label = schema.id_column(Side::kItem), .lengths = eval.counts("k", {10}, {1, kLongestList})};
  if (ranking.lengths.empty()) eval.fail("k", "must not be empty");
  for (const size_t length : ranking.lengths) {
    if (std::ranges::count(ranking.lengths, length) > 1) eval.fail("k", "{} is given twice", length);
  }
  if (eval.has("seen")) ranking.drops_seen = eval.choose("seen", {"keep", "drop"}) == 1;
  ranking.validation_users = eval.count("validation_users", 10'000, {1});
  eval.finish("a model that retrieves items");
  return {.ranking = std::move(ranking)};
}

Monitor read_monitor(Section& train, const EvalConfig& eval) {
  if (eval.ranking) {
    Names keys;
    for (const MetricValue& metric : eval.ranking->metrics()) keys.push_back(metric.key());
    return {keys[train.choose("monitor", keys,
                              fmt::format("{}.ndcg@{}", eval.ranking->label, eval.ranking->lengths.front()))]};
  }
  std::vector<Monitor> candidates;
  Names keys;
  for (const TaskMetric& metric : eval.metrics) {
    if (!metric.higher_is_better) continue;
    MetricState empty{.sums = std::vector<double>(metric.exact->sum_count())};
    for (const MetricValue& value : metric.exact->report(empty)) {
      candidates.push_back({value.key(), *metric.higher_is_better});
      keys.push_back(value.key());
    }
  }
  if (keys.empty() && !train.has("monitor")) return {};
  const std::string auc = eval.tasks.front().label.name + ".auc";
  return candidates[train.choose("monitor", keys,
                                 keys.empty() || std::ranges::count(keys, auc) > 0 ? auc : keys.front())];
}

}  // namespace rectool
