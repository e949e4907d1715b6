#include "cli/output/search_report.h"

#include <fmt/ranges.h>

#include "cli/output/comparison_report.h"

namespace rectool {
namespace {

Verdict verdict_on(const SearchResult& result) {
  const Difference& gain = result.gain.monitored();
  const std::string figure =
      fmt::format("On {} that the search did not use, {} is {}", count_of(result.gain.rows, "row"),
                  printable(gain.key()), gain.b ? fmt::format("{:.4f}", *gain.b) : "undefined");
  if (result.ran_short)
    return {Verdict::Tone::kDoubtful, "No time was left to check the best trials, so the default is kept",
            figure + "."};
  if (result.best == 0) return {Verdict::Tone::kGood, "No trial beat the default", figure + "."};
  const std::string detail = gain.value() ? fmt::format("{}, and differs from the default's by {}.", figure,
                                                        with_interval(*gain.value(), gain.interval))
                                          : figure + ".";
  const std::string name = fmt::format("Trial {} won", result.best + 1);
  if (result.gain.outcome() == Outcome::kBetter)
    return {Verdict::Tone::kGood, name + ", and is better than the default", detail};
  if (result.gain.outcome() == Outcome::kWorse)
    return {Verdict::Tone::kBad, name + ", but is worse than the default", detail};
  return {Verdict::Tone::kDoubtful, name + ", but may be no better than the default", detail};
}

Chart trials_over_time(const SearchResult& result) {
  using Stroke = Chart::Series::Stroke;
  Chart::Series finished{"finished", {}, 0, Stroke::kNone};
  Chart::Series stopped{"stopped early", {}, 1, Stroke::kNone};
  Chart::Series best{"best so far", {}, 2, Stroke::kFaint};
  for (const Trial& trial : std::span(result.trials).subspan(std::min(result.baseline, result.trials.size()))) {
    if (!trial.value) continue;
    const bool is_finished = trial.state == Trial::State::kFinished;
    (is_finished ? finished : stopped).points.push_back({trial.ended_at, *trial.value});
    const double before = best.points.empty() ? *trial.value : best.points.back().y;
    best.points.push_back({trial.ended_at, before});
    if (is_finished && (*trial.value > before) == result.monitor.higher_is_better)
      best.points.push_back({trial.ended_at, *trial.value});
  }
  return {.title = "Trials over time",
          .x = {"seconds", true},
          .y = {printable(result.monitor.key)},
          .series = {best, finished, stopped}};
}

TextTable tabulate_trials(const SearchResult& result) {
  TextTable table("><>>><");
  table.add({"trial", "state", printable(result.monitor.key), "on other seeds", "time", "changes"});
  for (size_t number = 0; number < result.trials.size(); ++number) {
    const Trial& trial = result.trials[number];
    const auto finalist = std::ranges::find(result.finalists, number, &Finalist::trial);
    const bool was_rerun = finalist != result.finalists.end() && result.finalists.size() > 1;
    table.add({std::to_string(number + 1), std::string(name_of(trial.state)),
               trial.value ? fmt::format("{:.4f}", *trial.value) : "",
               was_rerun ? fmt::format("{:.4f}", finalist->mean()) : "", format_duration(trial.seconds),
               describe(trial.choices)});
  }
  return table;
}

Json json_of(const SearchResult& result, const SearchDirectory& directory) {
  Json json{{"output", directory.path().string()}, {"monitor", result.monitor.key}, {"space", result.space}};
  for (const Trial& trial : result.trials) {
    json["trials"].push_back({{"trial", json["trials"].size() + 1},
                              {"settings", trial.choices},
                              {"state", name_of(trial.state)},
                              {"value", or_null(trial.value)},
                              {"seconds", trial.seconds},
                              {"error", trial.error.empty() ? Json() : Json(trial.error)}});
  }
  for (const Finalist& finalist : result.finalists)
    json["finalists"].push_back({{"trial", finalist.trial + 1}, {"values", finalist.values}});
  Json best{{"trial", result.best + 1},
            {"settings", result.best_choices},
            {"value", or_null(result.gain.monitored().b)},
            {"run", directory.best_run().string()},
            {"config", directory.best_config().string()},
            {"against_default", Json::object()}};
  write_comparison(result.gain, best["against_default"]);
  json["best"] = std::move(best);
  return json;
}

}  // namespace

void report_search(const SearchResult& result, const SearchDirectory& directory, Report& report, Page& page) {
  const Verdict verdict = verdict_on(result);
  const std::string settings = describe(result.best_choices);
  report.json = json_of(result, directory);
  report.text = fmt::format("{}; the best is {}\n{}. {}\nits model is in {}, and its config is {}\n",
                            count_of(result.trials.size(), "trial"), settings, verdict.headline, verdict.detail,
                            shown(directory.best_run()), shown(directory.best_config()));
  page.set_verdict(verdict);
  if (result.best != 0) {
    page.add_code(settings);
    draw_differences(result.gain, "The best less the default, with 95% intervals", page);
    page.add_table(tabulate(result.gain, "default", "best"));
    page.add_note(describe_method(result.gain));
  }
  page.start_section("Trials");
  page.add_chart(trials_over_time(result));
  if (result.baseline > 0)
    page.add_note("The chart starts at trial 2, since those trials have fewer members than the default.");
  page.add_table(tabulate_trials(result));
  page.add_note("These figures are from the rows that the search used, so they flatter the winner.");
  page.start_section("The space");
  TextTable space("<<");
  space.add({"key", "values"});
  for (const auto& [key, values] : result.space)
    space.add({printable(key), printable(fmt::format("{}", fmt::join(values, "  ")))});
  page.add_table(space);
}

}  // namespace rectool
