#include "cli/commands/commands.h"
#include "cli/config_flags.h"
#include "cli/job/retrieval/evaluate_lists.h"
#include "cli/output/comparison_report.h"
#include "cli/output/eval_report.h"
#include "cli/output/page_file.h"

namespace rectool {
namespace {

struct EvalFlags : RunFlags {
  LaunchOptions cluster;
  VectorQuery vectors;
  std::string scoring = "gensim";
  std::optional<std::string> by;
  ListFilters filters;
  bool importance = false;
  Names groups;
  std::optional<std::string> report;
};

void add_importance(const EvalFlags& flags, SavedModel model, Log& log, Report& report) {
  const Monitor monitor = model.job.monitor;
  with_page(flags.report, "The columns of " + shown(model.run_directory()), log, [&](Page& page) {
    report_importance(find_importance(std::move(model), flags.groups, flags.filters, log), monitor, report, page);
  });
}

void evaluate_as_asked(const EvalFlags& flags, const Launch& launch, Log& log, Report& report) {
  SavedModel model = open_saved_model(flags, Purpose::kMeasure, log);
  const bool is_retrieval = model.job.data.schema.is_retrieval;
  if (flags.filters.any() && !is_retrieval)
    throw ConfigError("--seen, --among and --exclude apply only to a model that retrieves items");
  if (flags.importance && (model.job.word2vec || launch.placement.kind != Placement::Kind::kAlone ||
                           std::ranges::any_of(flags.data, is_standard_input)))
    throw ConfigError("--importance needs a model with columns, data in files, and no cluster");
  VectorQuery query = flags.vectors;
  query.scoring = flags.scoring == "paddle" ? Scoring::kPaddle : Scoring::kGensim;
  if (model.job.word2vec || query.questions || !query.similar.empty()) {
    // This is quick, so rank 0 does it alone.
    if (launch.placement.rank == 0) report_vectors(evaluate_vectors(model, query, log), report);
    return;
  }
  if (query.table || query.layer) throw ConfigError("--table and --layer need --similar or --questions");
  if (is_retrieval && flags.by)
    throw ConfigError(
        "--by does not apply to a model that retrieves items\n  evaluate each part of the data by itself");
  if (is_retrieval && launch.placement.rank > 0) return;
  report_evaluation(
      is_retrieval ? evaluate_lists(model, flags.filters, log) : evaluate_model(model, flags.by, launch, log), report);
  if (flags.importance) add_importance(flags, std::move(model), log, report);
}

void eval_command(const EvalFlags& flags, Log& log, Report& report) {
  const std::optional<Launch> launch = launch_worker(flags.cluster, log);
  if (launch) evaluate_as_asked(flags, *launch, log, report);
  report.silent = !launch || launch->placement.rank > 0;
}

}  // namespace

Subcommand add_eval(CLI::App& root, const Names& command_line) {
  auto flags = std::make_shared<EvalFlags>();
  CLI::App& app = add_subcommand(root, "eval", "Measure a saved model",
                                 "  rectool eval --run runs/first --data test.csv\n  rectool eval --run runs/words "
                                 "--questions questions-words.txt --similar paris");
  add_run(app, *flags);
  add_text(app, "--data", flags->data, "PATH", "Labelled rows, or later events; by default the run's validation data");
  VectorQuery& vectors = flags->vectors;
  CLI::Option* questions = add_text(app, "--questions", vectors.questions, "FILE", "Word analogies to score");
  add_text(app, "--scoring", flags->scoring, "RULE", "Whose way of scoring them")
      ->check(CLI::IsMember({"gensim", "paddle"}))
      ->needs(questions)
      ->capture_default_str();
  add_count(app, "--commonest", vectors.commonest, "Use only so many words: 300,000 for gensim, all for paddle")
      ->needs(questions);
  CLI::Option* similar = add_text(app, "--similar", vectors.similar, "WORD", "List the nearest neighbours of these");
  add_count(app, "--top", vectors.top, "How many")->needs(similar)->capture_default_str();
  add_text(app, "--by", flags->by, "COLUMN", "Also give the metrics for each value of a column, or for each `file`")
      ->excludes(questions, similar);
  CLI::Option* importance =
      app.add_flag("--importance", flags->importance, "Also say how much the model relies on each column")
          ->excludes(questions, similar);
  add_text(app, "--group", flags->groups, "A,B", "Columns to permute together")->needs(importance);
  add_report(app, flags->report);
  app.get_option("--report")->needs(importance);
  add_list_filters(app, flags->filters);
  add_table(app, vectors);
  add_cluster(app, flags->cluster, command_line);
  add_json(app);
  return {&app, [flags](Log& log, Report& report) { eval_command(*flags, log, report); }};
}

}  // namespace rectool
