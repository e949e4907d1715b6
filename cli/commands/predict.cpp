#include "cli/commands/commands.h"
#include "cli/config_flags.h"
#include "cli/job/job_data.h"
#include "cli/job/runtime.h"
#include "cli/output/tables/destination.h"
#include "cli/output/tables/score_lines.h"
#include "cli/output/tables/score_parquet.h"
#include "core/scoring/score_table.h"
#include "eval/metrics/health.h"

namespace rectool {
namespace {

struct PredictFlags : RunFlags {
  Names keep;
  std::optional<std::string> layer;
  std::optional<std::string> output;
};

const LayerSummary& find_layer(const Graph& graph, const std::string& name) {
  if (const std::optional<size_t> found = find_named(graph.layers, name)) {
    if (!graph.tensors[graph.layers[*found].output].sequence) return graph.layers[*found];
    throw ConfigError("--layer: {} has values for each entry of a sequence\n  name a layer that pools them",
                      quote(name));
  }
  throw ConfigError("--layer: the model has no layer {}{}\n  it has {}", quote(name),
                    suggestion(name, names_of(graph.layers)), list_names(names_of(graph.layers), SIZE_MAX));
}

std::unique_ptr<ScoreWriter> writer_for(const PredictFlags& flags, const Names& values) {
  Names columns = flags.keep;
  columns.insert(columns.end(), values.begin(), values.end());
  const TableForm form = table_form_of(flags.output);
  if (form != TableForm::kParquet) return std::make_unique<ScoreLines>(form, columns, flags.keep.size());
  return std::make_unique<ScoreParquet>(shown(*flags.output), columns, flags.keep.size());
}

// Gives the names of the columns that follow the kept ones: a layer's values if there is a `layer`, or else the scores.
Names value_names(const FrozenModel& model, const LayerSummary* layer) {
  if (layer == nullptr) return score_names(model.schema());
  Names names;
  for (size_t i = 0; i < model.graph()->tensors[layer->output].width; ++i)
    names.push_back(fmt::format("{}_{}", layer->name, i));
  return names;
}

std::vector<Scores> label_scores(const Schema& schema, const Outputs& outputs) {
  std::vector<Scores> scores;
  for (size_t label = 0; label < schema.labels.size(); ++label)
    scores.push_back({outputs.predictions[label], schema.labels[label].first_score(), schema.labels[label].outputs()});
  return scores;
}

void predict_command(const PredictFlags& flags, Log& log) {
  const SavedModel saved = open_saved_model(flags, Purpose::kUse, log);
  if (saved.job.data.schema.is_retrieval)
    throw ConfigError(
        "the run's model retrieves items, and predicts no label\n  get its lists with `rectool recommend`");
  const auto model = std::make_shared<const FrozenModel>(saved.checkpoint);
  const LayerSummary* layer = flags.layer ? &find_layer(*model->graph(), *flags.layer) : nullptr;
  const DatasetPtr data = open_other_data(saved.request.data, saved.job,
                                          {.labelled = false, .kept = flags.keep, .past = model->past()}, log);
  Session session(model, session_options(saved.job));
  saved.log_loaded(model->table_rows(), log);

  const Names values = value_names(*model, layer);
  const std::unique_ptr<ScoreWriter> writer = writer_for(flags, values);
  Destination destination(flags.output, data->files, saved);

  LocalGroup alone;
  const WorkerContext worker{alone, {}, session.pool(), log, saved.job.train.batch_size};
  const ScoreTotals totals = score_dataset(worker, data, [&](const Batch& batch) -> const Outputs& {
    const Outputs& outputs = session.score(batch);
    const std::vector<float> inner = layer != nullptr ? session.values(layer->output) : std::vector<float>();
    const std::vector<Scores> scores =
        layer != nullptr ? std::vector{Scores{inner, 0, values.size()}} : label_scores(model->schema(), outputs);
    destination.write(writer->add(batch, scores));
    return outputs;
  });
  if (totals.rows + totals.skipped == 0) throw DataError("{}: holds no rows", shown(data->files.front()));
  destination.write(writer->finish(log));
  destination.commit();
  HealthChecks(log).check_inputs(*data, totals, "scored");
  log.info("scored {}", count_of(totals.rows, "row"));
}

}  // namespace

Subcommand add_predict(CLI::App& root) {
  auto flags = std::make_shared<PredictFlags>();
  CLI::App& app = add_subcommand(root, "predict", "Score rows with a saved model",
                                 "  rectool predict --run runs/first --data new.csv --keep user --output scores.csv");
  add_run(app, *flags);
  add_text(app, "--data", flags->data, "PATH", "The rows to score; they need no label")->required();
  add_text(app, "--keep", flags->keep, "COLUMN", "Columns to copy beside the scores");
  add_text(app, "--layer", flags->layer, "NAME", "Write this layer's values in place of the scores");
  add_text(app, "--output", flags->output, "FILE",
           "Where to write, by default standard output; .jsonl, .parquet, .gz and .zst in the name choose the form");
  return {&app, [flags](Log& log, Report&) { predict_command(*flags, log); }};
}

}  // namespace rectool
