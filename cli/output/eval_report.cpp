#include "cli/output/eval_report.h"

#include "cli/output/list_report.h"
#include "core/base/text_table.h"

namespace rectool {
namespace {

Json json_of(const AnalogyScore& score) {
  return {{"name", score.name},
          {"questions", score.questions},
          {"covered", score.covered},
          {"correct", score.correct},
          {"accuracy", or_null(score.accuracy())}};
}

void report_analogies(const AnalogyResult& result, const std::string& scoring, Report& report) {
  const AnalogyScore& total = result.total;
  Json& json = report.json["analogies"] = json_of(total);
  json.erase("name");
  json.update({{"scoring", scoring}, {"words", result.words}});
  report.json["rows"] = total.counted;
  write_metrics({{"analogy", "accuracy", total.accuracy(),
                  fmt::format("the vocabulary covers 0 of {}", count_of(total.questions, "question"))}},
                report.json);

  TextTable table("<>>>>");
  table.add({"section", "questions", "covered", "correct", "accuracy"});
  const auto add_line = [&](const AnalogyScore& score) {
    table.add({printable(score.name), with_commas(score.questions), with_commas(score.covered),
               with_commas(score.correct),
               score.accuracy() ? fmt::format("{:.2f}%", 100 * *score.accuracy()) : "undefined"});
  };
  for (const AnalogyScore& section : result.sections) {
    report.json["analogies"]["sections"].push_back(json_of(section));
    add_line(section);
  }
  add_line(total);
  report.text += fmt::format("{}\nscored as {} does, over {}: accuracy is of {} questions\n", table.str(), scoring,
                             count_of(result.words, "word"), scoring == "paddle" ? "all" : "the covered");
}

void report_neighbours(const VectorResult::Neighbours& neighbours, Report& report) {
  Json& list = report.json["similar"][neighbours.word] = Json::array();
  TextTable table("<>");
  for (const auto& [name, cosine] : neighbours.cosines) {
    list.push_back({{"word", name}, {"cosine", cosine}});
    table.add({printable(name), fmt::format("{:.4f}", cosine)});
  }
  report.text += fmt::format("nearest to {}, by cosine:\n{}\n", quote(neighbours.word), table.str());
}

}  // namespace

void report_evaluation(const ModelEvaluation& result, Report& report) {
  const ScoreTotals& totals = result.overall.totals;
  report.json = {{"rows", totals.rows},
                 {"workers", result.workers},
                 {"rows_skipped", totals.skipped},
                 {"checkpoint", result.checkpoint.string()},
                 {"split", {{"by", result.split.by}, {"description", result.split.description}}}};
  write_metrics(result.overall.metrics, report.json);
  report.text = fmt::format(
      "{}: {}\n{}\n", count_of(totals.rows, "row"), result.split.description,
      result.lists ? describe_lists(result.overall.metrics, *result.lists) : tabulate(result.overall.metrics));
  if (result.lists) write_list_context(*result.lists, report.json);
  if (!result.by) return;

  report.text += "\n" + tabulate(result.segments, *result.by) + "\n";
  Json& segments = report.json["segments"] = Json::array();
  for (const Segment& segment : result.segments)
    write_metrics(segment.metrics, segments.emplace_back(Json{{"value", segment.value}, {"rows", segment.rows}}));
}

void report_vectors(const VectorResult& result, Report& report) {
  report.json = {{"rows", 0}, {"checkpoint", result.checkpoint.string()}};
  write_metrics({}, report.json);
  if (result.analogies)
    report_analogies(*result.analogies, result.scoring == Scoring::kPaddle ? "paddle" : "gensim", report);
  for (const VectorResult::Neighbours& neighbours : result.similar) report_neighbours(neighbours, report);
}

}  // namespace rectool
