#include "cli/output/bench_report.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/base/text_table.h"

namespace rectool {
namespace {

// Against one node of the same mode or, failing that, the local run.
std::optional<double> scaling_of(const BenchRun& run, const std::vector<BenchRun>& runs) {
  for (const std::string& mode : {run.mode, std::string("local")}) {
    const auto base =
        std::ranges::find_if(runs, [&](const BenchRun& each) { return each.mode == mode && each.nodes == 1; });
    if (base != runs.end()) return run.words_per_second / base->words_per_second;
  }
  return std::nullopt;
}

std::optional<double> projection_of(const BenchRun& run) {
  if (!run.oversubscribed) return std::nullopt;
  return static_cast<double>(run.nodes * run.threads) / run.cpu_seconds_per_word;
}

std::string whole(double value) { return with_commas(static_cast<uint64_t>(value)); }

// A line for each mode.
Chart chart_by_nodes(std::vector<BenchRun> runs, const char* title, const char* unit,
                     std::optional<double> (*value_of)(const BenchRun&), Chart::Series::Stroke stroke = {}) {
  std::ranges::stable_sort(runs, {}, &BenchRun::nodes);
  Chart chart{title, {.name = "nodes", .whole = true}, {.name = unit, .from_zero = true}};
  for (const std::string& mode : bench_modes()) {
    Chart::Series& series = chart.series.emplace_back(Chart::Series{mode, {}, chart.series.size(), stroke});
    for (const BenchRun& run : runs) {
      const std::optional<double> value = run.mode == mode ? value_of(run) : std::nullopt;
      if (value) series.points.push_back({static_cast<double>(run.nodes), *value});
    }
  }
  return chart;
}

void add_bench_charts(const std::vector<BenchRun>& runs, Page& page) {
  page.start_section("By node count");
  page.add_chart(chart_by_nodes(runs, "Measured speed", "words/s",
                                [](const BenchRun& run) { return std::optional(run.words_per_second); }));
  page.add_chart(
      chart_by_nodes(runs, "Projected speed, not measured", "words/s", projection_of, Chart::Series::Stroke::kDashed));
  page.add_chart(chart_by_nodes(runs, "Traffic", "bytes per word",
                                [](const BenchRun& run) { return std::optional(run.bytes_per_word); }));
  page.add_chart(chart_by_nodes(runs, "Analogies", "accuracy", [](const BenchRun& run) { return run.accuracy; }));
}

}  // namespace

void report_bench(const std::vector<BenchRun>& runs, size_t cores, Report& report, Page& page) {
  page.set_verdict({Verdict::Tone::kDoubtful, "Interrupted", count_of(runs.size(), "run") + " had finished."});
  if (runs.empty()) return;
  const bool oversubscribed = std::ranges::any_of(runs, &BenchRun::oversubscribed);
  TextTable table("<>>>>>>>>>");
  table.add({"mode", "nodes", "threads", "words/s", "kept words/s", "scaling", "CPU ns/word", "bytes/word", "accuracy",
             oversubscribed ? "projection" : ""});
  report.json = {{"cores", cores}, {"runs", Json::array()}};
  for (const BenchRun& run : runs) {
    const std::optional<double> scaling = scaling_of(run, runs);
    const std::optional<double> projection = projection_of(run);
    table.add({run.mode, fmt::format("{}{}", run.oversubscribed ? "* " : "", run.nodes), std::to_string(run.threads),
               whole(run.words_per_second), whole(run.kept_words_per_second),
               scaling ? fmt::format("{:.2f}", *scaling) : "-", whole(1e9 * run.cpu_seconds_per_word),
               whole(run.bytes_per_word), run.accuracy ? fmt::format("{:.1f}%", 100 * *run.accuracy) : "-",
               projection ? whole(*projection) : ""});
    report.json["runs"].push_back({{"mode", run.mode},
                                   {"nodes", run.nodes},
                                   {"threads", run.threads},
                                   {"words_per_second", run.words_per_second},
                                   {"kept_words_per_second", run.kept_words_per_second},
                                   {"scaling", or_null(scaling)},
                                   {"cpu_seconds_per_word", run.cpu_seconds_per_word},
                                   {"bytes_per_word", run.bytes_per_word},
                                   {"analogy_accuracy", or_null(run.accuracy)},
                                   {"projected_words_per_second", or_null(projection)}});
  }
  std::string notes = "Words are the text's. Kept words are those left by subsampling, which is what Paddle counts.\n";
  if (oversubscribed) {
    notes += fmt::format(
        "* More threads than the cores they may use, of {} here, so the speed shows overhead and not scaling. The\n"
        "  projection is no measurement: it is nodes x threads / CPU seconds per word, as if each thread had a core.\n",
        cores);
  }
  report.text = table.str() + "\n\n" + notes;

  const BenchRun best = std::ranges::max(runs, {}, &BenchRun::words_per_second);
  if (report.exit_code == 0) {
    page.set_verdict(
        {oversubscribed ? Verdict::Tone::kDoubtful : Verdict::Tone::kGood, "Finished",
         fmt::format("The fastest was {} on {}, at {} words/s.{}", best.mode, count_of(best.nodes, "node"),
                     whole(best.words_per_second),
                     oversubscribed ? " Some runs had too few cores, and show overhead and not scaling." : "")});
  }
  add_bench_charts(runs, page);
  page.start_section("Runs");
  page.add_table(table);
  page.add_note(notes);
}

}  // namespace rectool
