#include "eval/html/run_charts.h"

#include <nlohmann/json.hpp>

#include "eval/metrics/evaluation.h"

namespace rectool {
namespace {

using Lines = std::vector<Json>;
using Stroke = Chart::Series::Stroke;

constexpr size_t kTrainingColour = 0;
constexpr size_t kValidationColour = 1;
constexpr size_t kBinsPerCalibrationPoint = 4;

// Intervals are not drawn, and there can be one for each step.
Lines drawn_lines(const Journal& journal) {
  Lines lines;
  journal.for_each([&](Json line) {
    if (line["kind"] != "interval") lines.push_back(std::move(line));
  });
  return lines;
}

// Where a resume has taken an epoch further, its later line stands for it.
std::vector<Chart::Point> points_of(const Lines& lines, std::string_view kind, const char* x,
                                    const Json::json_pointer& y) {
  std::vector<Chart::Point> points;
  const Json* previous = nullptr;
  for (const Json& line : lines) {
    if (line.at("kind") != kind || !line.contains(y) || line[y].is_null()) continue;
    if (previous != nullptr && line.contains("epoch") && previous->at("epoch") == line["epoch"]) points.pop_back();
    points.push_back({line.at(x), line[y]});
    previous = &line;
  }
  return points;
}

Chart loss_chart(const Lines& metrics, const Lines& curves) {
  const Json::json_pointer loss("/loss");
  return {.title = "Training loss",
          .x = {.name = "step", .whole = true},
          .y = {"loss"},
          .series = {{"recent steps", points_of(curves, "loss", "step", loss), kTrainingColour, Stroke::kFaint},
                     {"mean of the epoch", points_of(metrics, "train", "step", loss), kTrainingColour}}};
}

Chart metric_chart(const Lines& metrics, const MetricValue& metric, std::optional<uint64_t> chosen_epoch) {
  const Json::json_pointer value = Json::json_pointer("/metrics") / metric.label / metric.name;
  Chart chart{.title = printable(metric.key()),
              .x = {.name = "epoch", .whole = true},
              .y = {printable(metric.name)},
              .series = {{"training", points_of(metrics, "train", "epoch", value), kTrainingColour},
                         {"validation", points_of(metrics, "valid", "epoch", value), kValidationColour}}};
  if (chosen_epoch) chart.mark = {static_cast<double>(*chosen_epoch), "kept"};
  return chart;
}

Chart roc_chart(const LabelScores& scores, Chart::Series series) {
  ScoreBin all;
  for (const ScoreBin& bin : scores.bins) all.merge(bin);
  ScoreBin above;
  series.points = {{0, 0}};
  for (auto bin = scores.bins.rbegin(); bin != scores.bins.rend(); ++bin) {
    above.merge(*bin);
    series.points.push_back({above.negatives / all.negatives, above.positives / all.positives});
  }
  return {.title = "ROC curve of " + printable(scores.label),
          .x = {"share of the negatives"},
          .y = {"share of the positives"},
          .series = {std::move(series)},
          .diagonal = "chance"};
}

Chart calibration_chart(const LabelScores& scores, Chart::Series series) {
  const size_t count =
      std::max(scores.bins.size() / kBinsPerCalibrationPoint, std::min(scores.bins.size(), kBinsPerCalibrationPoint));
  std::vector<ScoreBin> groups(count);
  for (size_t i = 0; i < scores.bins.size(); ++i) groups[i * count / scores.bins.size()].merge(scores.bins[i]);
  for (const ScoreBin& group : groups) series.points.push_back({group.score, group.positives / group.weight()});
  return {.title = "Calibration of " + printable(scores.label),
          .x = {.name = "mean score", .from_zero = true},
          .y = {.name = "share of positives", .from_zero = true},
          .series = {std::move(series)},
          .diagonal = "calibrated"};
}

const Json* last_scores(const Lines& curves, std::string_view kind, std::optional<uint64_t> epoch) {
  const auto found = std::find_if(curves.rbegin(), curves.rend(), [&](const Json& line) {
    return line.at("kind") == kind && (!epoch || line.at("epoch") == *epoch);
  });
  return found == curves.rend() ? nullptr : &*found;
}

void add_score_charts(Page& page, const Lines& curves, std::optional<uint64_t> chosen_epoch) {
  const Json* validated = last_scores(curves, "valid", chosen_epoch);
  const Json* line = validated != nullptr ? validated : last_scores(curves, "train", chosen_epoch);
  if (line == nullptr) return;
  page.start_section("Scores");
  const std::vector<LabelScores> all = read_scores(*line);
  if (all.empty())
    page.add_note("A ROC curve and a calibration are drawn for each label whose auc is measured and defined.");
  const Chart::Series series{.name = fmt::format("{}, epoch {}", validated != nullptr ? "validation" : "training",
                                                 line->at("epoch").get<uint64_t>()),
                             .colour = validated != nullptr ? kValidationColour : kTrainingColour};
  for (const LabelScores& scores : all) {
    page.add_chart(roc_chart(scores, series));
    page.add_chart(calibration_chart(scores, series));
  }
}

}  // namespace

void add_run_charts(Page& page, const RunDirectory& run, const EvalConfig& eval, std::optional<uint64_t> chosen_epoch) {
  const Lines metrics = drawn_lines(run.metrics());
  const Lines curves = drawn_lines(run.curves());
  if (metrics.empty() && curves.empty()) return;
  page.start_section("Learning");
  try {
    page.add_chart(loss_chart(metrics, curves));
    for (const MetricValue& metric :
         eval.ranking ? eval.ranking->metrics() : Evaluation(eval, Evaluation::Mode::kExact).report()) {
      if (!metric.detail) page.add_chart(metric_chart(metrics, metric, chosen_epoch));
    }
    if (!eval.tasks.empty()) add_score_charts(page, curves, chosen_epoch);
  } catch (const Json::exception& error) {
    page.add_note(
        fmt::format("No more is drawn, since metrics.jsonl or curves.jsonl has been changed: {}", error.what()));
  }
}

}  // namespace rectool
