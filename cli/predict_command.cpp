#include <fmt/format.h>

#include "cli/destination.h"
#include "cli/saved_model.h"
#include "eval/health.h"

namespace rectool {
namespace {

// Some columns of a matrix that has a row for each of a batch's.
struct Scores {
  std::span<const float> values;
  size_t first;
  size_t width;
};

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

std::string header(const Names& columns) {
  std::string line;
  for (const std::string& name : columns) line += csv_cell(name) + ",";
  line.back() = '\n';
  return line;
}

std::string lines(const Batch& batch, const std::vector<Scores>& scores, size_t kept) {
  std::string text;
  size_t row = 0;
  for (size_t record = 0; record < batch->records.size(); ++record) {
    const bool scored = row < batch->rows && &batch->record_of(row) == &batch->records[record];
    for (size_t i = 0; i < kept; ++i) text += csv_cell(batch->kept[record * kept + i]) + ",";
    for (const Scores& each : scores) {
      for (size_t i = each.first; i < each.width; ++i) {
        if (scored) fmt::format_to(std::back_inserter(text), "{:.9g}", each.values[row * each.width + i]);
        text += ',';
      }
    }
    text.pop_back();
    // Most readers drop a blank line, which would shift every later score to the wrong row.
    text += text.empty() || text.back() == '\n' ? "\"\"\n" : "\n";
    row += scored ? 1 : 0;
  }
  return text;
}

}  // namespace

void predict_command(const PredictFlags& flags, Log& log) {
  const SavedModel model(flags, log);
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
  model.load_into(runtime.engine());

  Destination destination(flags.output, data->files, model);
  destination.write(header(columns));
  const ScoreTotals totals =
      score(runtime.engine(), runtime.model(), data, [&](const Batch& batch, const Outputs& outputs) {
        std::vector<Scores> scores;
        const std::vector<float> inner =
            layer != nullptr ? runtime.model().values(layer->output) : std::vector<float>();
        if (layer != nullptr) scores.push_back({inner, 0, layer_width});
        for (size_t label = 0; layer == nullptr && label < schema.labels.size(); ++label)
          scores.push_back(
              {outputs.predictions[label], schema.labels[label].first_score(), schema.labels[label].outputs()});
        destination.write(lines(batch, scores, flags.keep.size()));
      });
  destination.commit();
  HealthWatch(log).check_inputs(*data, totals, "scored");
  log.info("scored {}", count_of(totals.rows, "row"));
}

}  // namespace rectool
