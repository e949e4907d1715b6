#include "cli/output/list_report.h"

namespace rectool {
namespace {

Json by_metric_name(const MetricValues& metrics) {
  Json json = Json::object();
  for (const MetricValue& metric : metrics) json[metric.name] = or_null(metric.value);
  return json;
}

TextTable comparison_table(const MetricValues& metrics, const ListContext& context) {
  const auto cell = [](const MetricValue& metric) {
    return metric.value ? fmt::format("{:.4f}", *metric.value) : "undefined";
  };
  TextTable table("<>>>>");
  Names heading{"", "model"};
  heading.insert(heading.end(), Baselines::kNames.begin(), Baselines::kNames.end());
  table.add(heading);
  for (const MetricValue& metric : metrics) {
    Names row{printable(metric.key()), cell(metric)};
    for (const MetricValues& baseline : context.baselines)
      row.push_back(cell(baseline.at(*find_named(baseline, metric.name))));
    table.add(row);
  }
  return table;
}

std::string describe_users(const ListContext& context) {
  std::string text = fmt::format("over {} with a history and a target, whose own items are {}",
                                 count_of(context.users, "user"), context.drops_seen ? "dropped" : "kept");
  if (context.new_users > 0) {
    text +=
        fmt::format("; {} without a history would get the recent bestsellers: {}", count_of(context.new_users, "user"),
                    summarize({context.new_user_metrics.begin(), context.new_user_metrics.begin() + 2}));
  }
  return text;
}

}  // namespace

void write_list_context(const ListContext& context, Json& json) {
  for (size_t kind = 0; kind < context.baselines.size(); ++kind)
    json["baselines"][std::string(Baselines::kNames[kind])] = by_metric_name(context.baselines[kind]);
  json["seen"] = context.drops_seen ? "drop" : "keep";
  json["users"] = context.users;
  json["new_users"] = {{"users", context.new_users}};
  json["new_users"].update(by_metric_name(context.new_user_metrics));
}

std::string describe_lists(const MetricValues& metrics, const ListContext& context) {
  return fmt::format("{}\n  {}", comparison_table(metrics, context).str(), describe_users(context));
}

void add_lists(Page& page, const TrainResult& result) {
  if (result.lists && !result.metrics().empty()) {
    page.start_section("Against simple rules");
    page.add_table(comparison_table(result.metrics(), *result.lists));
    page.add_note(fmt::format("These are {}.", describe_users(*result.lists)));
    page.add_note(
        "popular ranks items by all their events, and recent by the last tenth of the events. repeat puts a user's own "
        "items first. Coverage is the share of the catalogue that is in somebody's list.");
  }
  if (!result.samples.empty()) page.start_section("Some users' lists");
  for (const SampleList& sample : result.samples) {
    TextTable table("<<");
    table.add(
        {fmt::format("{} has had ({}, the latest first)", printable(sample.user), count_of(sample.events, "event")),
         "and gets"});
    const auto cell = [](const Names& names, size_t row) { return row < names.size() ? printable(names[row]) : ""; };
    for (size_t row = 0; row < std::max(sample.history.size(), sample.list.size()); ++row)
      table.add({cell(sample.history, row), cell(sample.list, row)});
    page.add_table(table);
  }
}

}  // namespace rectool
