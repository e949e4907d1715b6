#include "cli/output/run_page.h"

#include <set>

#include "cli/output/list_report.h"
#include "cli/output/page_file.h"
#include "cli/output/time_report.h"
#include "core/config/yaml.h"
#include "eval/html/run_charts.h"
#include "eval/metrics/evaluation.h"

namespace rectool {
namespace {

Verdict verdict_on_run(const Job& job, const TrainResult& result) {
  const TrainState& state = result.state;
  const std::string steps = count_of(state.own_steps(), "step");
  const std::string epochs = count_of(state.epochs, "epoch");
  if (state.stop_reason == StopReason::kInterrupted)
    return {Verdict::Tone::kDoubtful, "Interrupted", fmt::format("It was saved after {}. Go on with --resume.", steps)};

  Verdict verdict{.headline = "Finished", .detail = fmt::format("It trained for {}.", epochs)};
  if (state.stop_reason == StopReason::kMaxSteps)
    verdict.detail = fmt::format("It stopped at train.max_steps, after {}.", steps);
  if (const std::optional<uint64_t> epoch = result.kept_epoch()) {
    verdict.detail =
        fmt::format("It stopped after {}, as {} on the validation data was best in epoch {}. That model is kept.",
                    epochs, printable(job.monitor.key), *epoch);
  }
  if (result.split) verdict.detail += fmt::format(" Validation was on {}.", result.split->description);
  if (state.refit) verdict.detail += " After that, the model also learned from those rows.";
  if (result.metrics().empty() && !job.word2vec) {
    verdict.tone = Verdict::Tone::kDoubtful;
    verdict.detail += " Nothing was validated, so this page says nothing of new data: set data.valid or data.holdout.";
  }
  if (!result.rows_per_second) {
    verdict.tone = Verdict::Tone::kDoubtful;
    verdict.detail += " This start had nothing left to train. Any warnings of the earlier ones are only in their logs.";
  }
  return verdict;
}

std::vector<KeyFigure> key_figures(const Job& job, const TrainResult& result) {
  // Metrics that come from a checkpoint do not say whether they are details.
  std::set<std::string> details;
  for (const MetricValue& kind : Evaluation(job.eval, Evaluation::Mode::kExact).report()) {
    if (kind.detail) details.insert(kind.key());
  }
  std::vector<KeyFigure> figures;
  for (const MetricValue& metric : result.metrics()) {
    if (details.contains(metric.key())) continue;
    figures.push_back({printable(metric.key()), metric.value ? fmt::format("{:.4f}", *metric.value) : "undefined",
                       metric.value ? "validation" : metric.reason});
  }
  const TrainState& state = result.state;
  if (const std::optional<double> loss = state.last_epoch().mean_loss())
    figures.push_back({"training loss", fmt::format("{:.4f}", *loss), "last epoch"});

  const std::string unit = job.word2vec ? "words" : "rows";
  figures.push_back({unit + " trained", with_commas(state.rows_trained), count_of(state.own_steps(), "step")});
  if (result.rows_held_out() > 0) figures.push_back({"held out", with_commas(result.rows_held_out()), "each epoch"});
  if (result.rows_skipped() > 0) figures.push_back({"skipped", with_commas(result.rows_skipped()), "each epoch"});
  const std::optional<double> speed = result.rows_per_second;
  figures.push_back({"time", format_duration(result.seconds),
                     speed ? fmt::format("{} {}/s", with_commas(static_cast<uint64_t>(*speed)), unit) : ""});
  return figures;
}

void add_time(Page& page, const TrainResult& result) {
  const TimeSpent& time = result.time;
  const bool in_cluster = time.servers > 0;
  std::vector<Bar> bars;
  for (size_t stage = 0; stage < kStageNames.size(); ++stage) {
    if (static_cast<Stage>(stage) == Stage::kWait && !in_cluster) continue;
    const double seconds = time.own().seconds[stage];
    bars.push_back({std::string(kStageNames[stage]), seconds,
                    fmt::format("{:.2f}s, {:.0f}%", seconds, 100 * seconds / time.own().total())});
  }
  page.start_section("Where the time went");
  page.add_bars(in_cluster ? "Worker 0, since its last start" : "Since the last start", bars);
  if (in_cluster) {
    const double bytes =
        static_cast<double>(time.traffic.sent + time.traffic.received) / static_cast<double>(time.steps);
    page.add_note(fmt::format("{} and {} moved {} per step.", count_of(time.stages.size(), "worker"),
                              count_of(time.servers, "server"), format_bytes(bytes)));
  }
  page.add_note(fmt::format("In short, {}.", advice_on_time(result)));
}

// A run that failed has no result.
void add_model(Page& page, const Job& job, const TrainResult* result) {
  const Graph& graph = *job.model.graph;
  page.start_section("Model");
  if (!graph.layers.empty()) page.add_table(layer_table(graph));
  if (result != nullptr && result->tables) {
    std::vector<Bar> bars;
    for (size_t table = 0; table < graph.layout.tables.size(); ++table) {
      const uint64_t rows = (*result->tables)[table].rows;
      bars.push_back({printable(graph.layout.tables[table].name), static_cast<double>(rows), with_commas(rows)});
    }
    page.add_bars("Rows of each table", bars);
  }
  page.add_note(job.word2vec
                    ? fmt::format("Two vectors of dimension {} for each word.", graph.layout.tables.front().width())
                    : count_of(graph.layout.dense_size(), "dense parameter") + ".");
  if (result != nullptr) page.add_note("Saved in " + shown(result->checkpoint()));
  page.start_section("Config");
  page.add_code(to_yaml(job.resolved));
}

void write_page(const Job& job, const RunDirectory& run, Verdict verdict, Log& log,
                const std::function<void(Page&)>& fill) {
  try {
    if (!run.owns_report()) throw IoError("{} is not rectool's, and is left as it is", shown(run.report_file()));
    Page page(fmt::format("rectool train: {} in {}", job.model.type, shown(run.path())));
    page.set_verdict(std::move(verdict));
    fill(page);
    save_page(page, run.report_file(), log);
  } catch (const std::exception&) {
    log.warn("report_not_written", "{}", current_error().what());
  }
}

}  // namespace

void write_run_page(const Job& job, const TrainResult& result, Log& log) {
  write_page(job, result.run, verdict_on_run(job, result), log, [&](Page& page) {
    page.add_figures(key_figures(job, result));
    add_lists(page, result);
    add_run_charts(page, result.run, job.eval, result.kept_epoch());
    add_time(page, result);
    add_model(page, job, &result);
  });
}

void write_failure_page(const Job& job, const RunDirectory& run, Log& log) {
  write_page(job, run, verdict_on_error(), log, [&](Page& page) {
    add_run_charts(page, run, job.eval, std::nullopt);
    add_model(page, job, nullptr);
  });
}

}  // namespace rectool
