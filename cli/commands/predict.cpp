#include <fmt/format.h>

#include "cli/job/saved_model.h"
#include "cli/output/destination.h"
#include "cli/output/score_lines.h"
#include "eval/watch/health.h"

namespace rectool {
namespace {

Names score_names(const Schema& schema) {
  Names names;
  for (const Label& label : schema.labels) {
    for (size_t i = label.first_score(); i < label.outputs(); ++i)
      names.push_back(label.name + "_score" + (label.outputs() > 2 ? "_" + label.classes[i] : ""));
  }
  return names;
}

const LayerSummary& find_layer(const Graph& graph, const std::string& name) {
  if (const std::optional<size_t> found = find_named(graph.layers, name)) return graph.layers[*found];
  throw ConfigError("--layer: the model has no layer {}{}\n  it has {}", quote(name),
                    suggestion(name, names_of(graph.layers)), list_names(names_of(graph.layers), SIZE_MAX));
}

ScoreLines::Form form_of(const std::optional<std::string>& output) {
  const bool json = output && lower_case(without_compression(*output).extension().native()) == ".jsonl";
  return json ? ScoreLines::Form::kJsonLines : ScoreLines::Form::kCsv;
}

}  // namespace

void predict_command(const PredictFlags& flags, Log& log) {
  const SavedModel model(flags, Purpose::kUse, log);
  if (model.job.word2vec) throw ConfigError("word2vec predicts nothing\n  get its vectors with `rectool export`");
  const Schema& schema = model.job.data.schema;
  const Graph& graph = *model.job.model.graph;
  const LayerSummary* layer = flags.layer ? &find_layer(graph, *flags.layer) : nullptr;
  const size_t layer_width = layer != nullptr ? graph.tensors[layer->output].width : 0;
  Names columns = flags.keep;
  for (size_t i = 0; i < layer_width; ++i) columns.push_back(fmt::format("{}_{}", layer->name, i));
  if (layer == nullptr) std::ranges::copy(score_names(schema), std::back_inserter(columns));
  const DatasetPtr data =
      open_other_data(absolute_paths(flags.data), model.job, {.labelled = false, .kept = flags.keep}, log);

  Cluster alone;
  Runtime runtime(model.job, Access::kRead, alone, log);
  model.load_into(runtime.context());

  Destination destination(flags.output, data->files, model);
  ScoreLines lines(form_of(flags.output), columns, flags.keep.size());
  std::string header = lines.header();
  const ScoreTotals totals =
      score(runtime.context(), runtime.model(), data, [&](const Batch& batch, const Outputs& outputs) {
        std::vector<Scores> scores;
        const std::vector<float> inner =
            layer != nullptr ? runtime.model().values(layer->output) : std::vector<float>();
        if (layer != nullptr) scores.push_back({inner, 0, layer_width});
        for (size_t label = 0; layer == nullptr && label < schema.labels.size(); ++label)
          scores.push_back(
              {outputs.predictions[label], schema.labels[label].first_score(), schema.labels[label].outputs()});
        destination.write(std::exchange(header, {}) + lines.lines(batch, scores));
      });
  if (totals.rows + totals.skipped == 0) throw DataError("{}: holds no rows", shown(data->files.front()));
  destination.commit();
  lines.warn(log);
  HealthChecks(log).check_inputs(*data, totals, "scored");
  log.info("scored {}", count_of(totals.rows, "row"));
}

}  // namespace rectool
