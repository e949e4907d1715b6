#include "cli/output/comparison_report.h"

namespace rectool {
namespace {

std::string four_places(const std::optional<double>& value) {
  return value ? fmt::format("{:.4f}", *value) : "undefined";
}

Estimate estimate_of(std::string name, double value, const std::optional<Difference::Bounds>& interval) {
  const Difference::Bounds ends = interval.value_or(Difference::Bounds{value, value});
  return {std::move(name), value, ends.low, ends.high, with_interval(value, interval)};
}

std::string what_would_tell(const Comparison& comparison) {
  const Difference& difference = comparison.monitored();
  if (!difference.interval) return "There is too little data for an interval.";
  if (difference.interval->low == difference.interval->high) return "The two score alike.";
  const std::optional<Remedy> remedy = remedy_for(difference, comparison.seeds);
  if (!remedy) return "A difference of this size is too small for any practical test.";
  if (remedy->seeds) return fmt::format("About {} seeds would tell a difference of this size.", *remedy->seeds);
  const bool needs_seeds = difference.variance_from_seeds > difference.variance_from_rows / remedy->times_the_data;
  return fmt::format("About {:.0f} times as many {}{} would tell a difference of this size.", remedy->times_the_data,
                     comparison.units, needs_seeds ? " and seeds" : "");
}

Verdict verdict_on(const Comparison& comparison) {
  const Difference& difference = comparison.monitored();
  const std::string figure = difference.value() ? fmt::format("{} differs by {}.", printable(difference.key()),
                                                              with_interval(*difference.value(), difference.interval))
                                                : printable(difference.key()) + " is undefined.";
  if (comparison.outcome() == Outcome::kBetter) return {Verdict::Tone::kGood, "B is better than A", figure};
  if (comparison.outcome() == Outcome::kWorse) return {Verdict::Tone::kBad, "B is worse than A", figure};
  return {Verdict::Tone::kDoubtful, "Cannot tell whether B is better than A",
          figure + " " + what_would_tell(comparison)};
}

}  // namespace

std::string with_interval(double value, const std::optional<Difference::Bounds>& interval) {
  return fmt::format("{:+.4f} ({})", value,
                     interval ? fmt::format("{:+.4f} to {:+.4f}", interval->low, interval->high) : "no interval");
}

Json json_of(const std::optional<Difference::Bounds>& interval) {
  return interval ? Json::array({interval->low, interval->high}) : Json();
}

void write_comparison(const Comparison& comparison, Json& object) {
  constexpr std::array kOutcomes{"better", "worse", "cannot_tell"};
  object.update({{"rows", comparison.rows},
                 {"seeds", comparison.seeds},
                 {"covers_seeds", comparison.seeds > 1},
                 {"monitor", comparison.monitor.key},
                 {"verdict", kOutcomes.at(static_cast<size_t>(comparison.outcome()))}});
  for (const Difference& each : comparison.differences) {
    object["a"][each.label][each.name] = or_null(each.a);
    object["b"][each.label][each.name] = or_null(each.b);
    object["difference"][each.label][each.name] = {{"value", or_null(each.value())},
                                                   {"interval", json_of(each.interval)}};
  }
}

TextTable tabulate(const Comparison& comparison, const std::string& a, const std::string& b) {
  TextTable table("<>>>");
  table.add({"metric", a, b, fmt::format("{} less {} (95% interval)", b, a)});
  for (const Difference& each : comparison.differences) {
    table.add({printable(each.key()), four_places(each.a), four_places(each.b),
               each.value() ? with_interval(*each.value(), each.interval) : "undefined"});
  }
  return table;
}

void draw_differences(const Comparison& comparison, std::string_view title, Page& page) {
  std::vector<Estimate> estimates;
  for (const Difference& each : comparison.differences) {
    if (each.value() && !each.detail)
      estimates.push_back(estimate_of(printable(each.key()), *each.value(), each.interval));
  }
  page.add_estimates(title, estimates);
}

std::string describe_method(const Comparison& comparison) {
  return comparison.seeds > 1
             ? fmt::format("Each figure is a mean over {} seeds. The intervals cover the choice of seeds and of {}.",
                           comparison.seeds, comparison.units)
             : fmt::format(
                   "The intervals cover the choice of {}. Seeds are not covered: another run of the same config may "
                   "differ by more.",
                   comparison.units);
}

void report_comparison(const Comparison& comparison, Report& report, Page& page) {
  const Verdict verdict = verdict_on(comparison);
  const TextTable table = tabulate(comparison, "A", "B");
  const std::string rows = fmt::format("{}: {}", count_of(comparison.rows, "row"), comparison.split.description);
  const std::string sentence = fmt::format("{}: {}", verdict.headline, verdict.detail);
  write_comparison(comparison, report.json);
  report.json["split"] = {{"by", comparison.split.by}, {"description", comparison.split.description}};
  report.json["summary"] = sentence;
  report.text = fmt::format("{}\n{}\n{}\n{}\n", rows, table.str(), describe_method(comparison), sentence);
  page.set_verdict(verdict);
  draw_differences(comparison, "B less A, with 95% intervals", page);
  page.add_table(table);
  page.add_note(fmt::format("{}. {}", rows, describe_method(comparison)));
}

void report_importance(const std::vector<ColumnImportance>& importance, const Monitor& monitor, Report& report,
                       Page& page) {
  const std::string title = fmt::format("How much worse {} is when a column is permuted", printable(monitor.key));
  Json& list = report.json["importance"] = Json::array();
  TextTable table("<>");
  table.add({"column", "drop (95% interval)"});
  std::vector<Estimate> estimates;
  size_t clear = 0;
  for (const ColumnImportance& each : importance) {
    list.push_back({{"column", each.column}, {"drop", each.drop}, {"interval", json_of(each.interval)}});
    estimates.push_back(estimate_of(printable(each.column), each.drop, each.interval));
    table.add({estimates.back().name, estimates.back().text});
    if (each.interval && each.interval->low > 0) ++clear;
  }
  report.text += fmt::format("\n{}:\n{}\n", title, table.str());
  page.set_verdict(
      {.headline = fmt::format("The model relies on {} of {}", clear, count_of(importance.size(), "column")),
       .detail = "For any others, the interval does not lie above zero."});
  page.add_estimates(title + ", with 95% intervals", estimates);
  page.add_note(
      "Columns that say the same thing share their credit. To see what they give together, permute them with --group.");
}

}  // namespace rectool
