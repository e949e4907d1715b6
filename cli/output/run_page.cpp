#include "cli/output/run_page.h"

#include <nlohmann/json.hpp>
#include <set>

#include "cli/output/page_file.h"
#include "core/config/yaml.h"
#include "eval/html/run_charts.h"
#include "eval/metrics/evaluation.h"

namespace rectool {
namespace {

std::optional<uint64_t> kept_epoch(const Json& result) {
  return result["stop_reason"] == "early_stopping" ? std::optional<uint64_t>(result["best_epoch"]) : std::nullopt;
}

Verdict verdict_on_run(const Job& job, const Json& result) {
  const std::string steps = count_of(result["steps"], "step");
  const std::string epochs = count_of(result["epochs"], "epoch");
  if (result["stop_reason"] == "interrupted")
    return {Verdict::Tone::kDoubtful, "Interrupted", fmt::format("It was saved after {}. Go on with --resume.", steps)};

  Verdict verdict{.headline = "Finished", .detail = fmt::format("It trained for {}.", epochs)};
  if (result["stop_reason"] == "max_steps")
    verdict.detail = fmt::format("It stopped at train.max_steps, after {}.", steps);
  if (const std::optional<uint64_t> epoch = kept_epoch(result)) {
    verdict.detail =
        fmt::format("It stopped after {}, as {} on the validation data was best in epoch {}. That model is kept.",
                    epochs, printable(job.monitor.key), *epoch);
  }
  if (result["metrics"].empty() && !job.word2vec) {
    verdict.tone = Verdict::Tone::kDoubtful;
    verdict.detail += " Nothing was validated, so this page says nothing of new data: set data.valid or data.holdout.";
  }
  if (result["rows_per_second"].is_null()) {
    verdict.tone = Verdict::Tone::kDoubtful;
    verdict.detail += " This start had nothing left to train. Any warnings of the earlier ones are only in their logs.";
  }
  return verdict;
}

std::vector<KeyFigure> key_figures(const Job& job, const Json& result) {
  std::vector<KeyFigure> figures;
  std::set<std::string> details;
  for (const MetricValue& kind : Evaluation(job.eval, Evaluation::Mode::kExact).report()) {
    if (kind.detail) details.insert(kind.key());
  }
  for (const MetricValue& metric : read_metrics(result)) {
    if (details.contains(metric.key())) continue;
    figures.push_back({printable(metric.key()), metric.value ? fmt::format("{:.4f}", *metric.value) : "undefined",
                       metric.value ? "validation" : metric.reason});
  }
  if (!result["train_loss"].is_null())
    figures.push_back({"training loss", fmt::format("{:.4f}", result["train_loss"].get<double>()), "last epoch"});

  const std::string unit = job.word2vec ? "words" : "rows";
  figures.push_back({unit + " trained", with_commas(result["rows_trained"]), count_of(result["steps"], "step")});
  if (result["rows_held_out"] > 0) figures.push_back({"held out", with_commas(result["rows_held_out"]), "each epoch"});
  if (result["rows_skipped"] > 0) figures.push_back({"skipped", with_commas(result["rows_skipped"]), "each epoch"});
  const Json& speed = result["rows_per_second"];
  figures.push_back({"time", format_duration(result["seconds"]),
                     speed.is_null() ? "" : fmt::format("{} {}/s", with_commas(speed.get<uint64_t>()), unit)});
  return figures;
}

void add_time(Page& page, const Json& result) {
  double total = 0;
  for (const double seconds : result["stages"]) total += seconds;
  std::vector<Bar> bars;
  for (const auto& stage : result["stages"].items()) {
    const double seconds = stage.value();
    if (stage.key() == "wait" && !result.contains("cluster")) continue;
    bars.push_back({stage.key(), seconds, fmt::format("{:.2f}s, {:.0f}%", seconds, 100 * seconds / total)});
  }
  page.start_section("Where the time went");
  page.add_bars(result.contains("cluster") ? "Worker 0, since its last start" : "Since the last start", bars);
  if (result.contains("cluster")) {
    const Json& cluster = result["cluster"];
    page.add_note(fmt::format("{} and {} moved {} a step.", count_of(cluster["workers"], "worker"),
                              count_of(cluster["servers"], "server"), format_bytes(cluster["bytes_per_step"])));
  }
  page.add_note(fmt::format("In short, {}.", result["advice"].get<std::string>()));
}

void add_model(Page& page, const Job& job, const Json& result) {
  const Graph& graph = *job.model.graph;
  page.start_section("Model");
  if (!graph.layers.empty()) page.add_table(layer_table(graph));
  if (result.contains("tables")) {
    std::vector<Bar> rows;
    for (const TableLayout& table : graph.layout.tables) {
      const Json& count = result["tables"][table.name]["rows"];
      rows.push_back({printable(table.name), count, with_commas(count)});
    }
    page.add_bars("Rows of each table", rows);
  }
  page.add_note(job.word2vec
                    ? fmt::format("Two vectors of dimension {} for each word.", graph.layout.tables.front().width())
                    : count_of(graph.layout.dense_size(), "dense parameter") + ".");
  if (result.contains("checkpoint")) page.add_note("Saved in " + shown(result["checkpoint"].get<std::string>()));

  page.start_section("Config");
  page.add_code(to_yaml(job.resolved));
}

}  // namespace

void with_run_page(const Job& job, const RunDirectory& run, const Json& result, Log& log,
                   const std::function<void()>& train) {
  // Nothing that goes wrong with the page may cost the run its result, or its own error.
  const auto write = [&](Verdict verdict, const std::function<void(Page&)>& fill) {
    try {
      if (!run.owns_report()) throw IoError("{} is not rectool's, and is left as it is", shown(run.report_file()));
      Page page(fmt::format("rectool train: {} in {}", job.model.type, shown(run.path())));
      page.set_verdict(std::move(verdict));
      fill(page);
      save_page(page, run.report_file(), log);
    } catch (const std::exception&) {
      log.warn("report_not_written", "{}", current_error().what());
    }
  };

  try {
    train();
  } catch (...) {
    write(verdict_on_error(), [&](Page& page) {
      add_run_charts(page, run, job.eval, std::nullopt);
      add_model(page, job, Json::object());
    });
    throw;
  }
  write(verdict_on_run(job, result), [&](Page& page) {
    page.add_figures(key_figures(job, result));
    add_run_charts(page, run, job.eval, kept_epoch(result));
    add_time(page, result);
    add_model(page, job, result);
  });
}

}  // namespace rectool
