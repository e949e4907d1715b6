#include <nlohmann/json.hpp>

#include "cli/job/vectors.h"
#include "core/base/text_table.h"
#include "core/train/metric_values.h"
#include "eval/vectors/analogies.h"

namespace rectool {
namespace {

Json json_of(const AnalogyScore& score) {
  return {{"name", score.name},
          {"questions", score.questions},
          {"covered", score.covered},
          {"correct", score.correct},
          {"accuracy", score.accuracy() ? Json(*score.accuracy()) : Json()}};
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

// A row whose text is not known goes by the name of its key.
void report_neighbours(const NamedVectors& vectors, const std::string& word, const std::string& name_of_key,
                       size_t count, Report& report) {
  auto found = std::ranges::find(vectors.names, word);
  if (found == vectors.names.end()) found = std::ranges::find(vectors.names, name_of_key);
  if (found == vectors.names.end()) {
    throw ConfigError("--similar: {} is not among the model's {}{}", quote(word),
                      count_of(vectors.names.size(), "word"), suggestion(word, vectors.names));
  }
  Json& list = report.json["similar"][word] = Json::array();
  TextTable table("<>");
  for (const Neighbour& neighbour : nearest(vectors, found - vectors.names.begin(), count)) {
    list.push_back({{"word", neighbour.name}, {"cosine", neighbour.cosine}});
    table.add({printable(neighbour.name), fmt::format("{:.4f}", neighbour.cosine)});
  }
  report.text += fmt::format("nearest to {}, by cosine:\n{}\n", quote(word), table.str());
}

}  // namespace

void eval_vectors(const SavedModel& model, const EvalFlags& flags, Log& log, Report& report) {
  VectorFlags asked = flags.vectors;
  if (!asked.questions && asked.similar.empty() && !model.request.data.empty()) {
    asked.questions = model.request.data.front();
    asked.scoring = "paddle";
  }
  if (!asked.questions && asked.similar.empty()) {
    throw ConfigError("word2vec has no labels to be measured by\n  give --questions FILE or --similar WORD");
  }
  if (asked.commonest == 0U || asked.top == 0) throw ConfigError("--commonest and --top: expected 1 or more");
  const auto sections = asked.questions ? read_questions(*asked.questions) : std::vector<QuestionSection>();
  const NamedVectors vectors = load_vectors(model, asked, flags.data, log);
  report.json = {{"rows", 0}, {"checkpoint", model.checkpoint.directory().string()}};
  write_metrics({}, report.json);
  if (asked.questions) {
    ThreadPool pool(thread_count(model.job));
    const Scoring scoring = asked.scoring == "paddle" ? Scoring::kPaddle : Scoring::kGensim;
    // Only word2vec knows which words are common.
    const std::optional<size_t> commonest = model.job.word2vec ? asked.commonest : asked.commonest.value_or(SIZE_MAX);
    report_analogies(score_analogies(vectors, sections, scoring, commonest, *make_backend(pool)), asked.scoring,
                     report);
  }
  for (const std::string& word : asked.similar)
    report_neighbours(vectors, word, name_of_key(model.job, asked, word), asked.top, report);
}

}  // namespace rectool
