#include <fmt/format.h>

#include "cli/destination.h"
#include "cli/saved_model.h"
#include "eval/health.h"

namespace rectool {
namespace {

// Two classes have one score, the second's.
size_t first_score(const Label& label) { return label.outputs() == 2 ? 1 : 0; }

std::string header(const Names& kept, const Schema& schema) {
  std::string line;
  for (const std::string& name : kept) line += csv_cell(name) + ",";
  for (const Label& label : schema.labels) {
    for (size_t i = first_score(label); i < label.outputs(); ++i) {
      line += csv_cell(label.name + "_score" + (label.outputs() > 2 ? "_" + label.classes[i] : "")) + ",";
    }
  }
  line.back() = '\n';
  return line;
}

std::string lines(const Batch& batch, const Outputs& outputs, size_t kept, const Schema& schema) {
  std::string text;
  size_t row = 0;
  for (size_t record = 0; record < batch->records.size(); ++record) {
    const bool scored = row < batch->rows && &batch->record_of(row) == &batch->records[record];
    for (size_t i = 0; i < kept; ++i) text += csv_cell(batch->kept[record * kept + i]) + ",";
    for (size_t label = 0; label < schema.labels.size(); ++label) {
      const size_t width = schema.labels[label].outputs();
      for (size_t i = first_score(schema.labels[label]); i < width; ++i) {
        if (scored) fmt::format_to(std::back_inserter(text), "{:.9g}", outputs.predictions[label][row * width + i]);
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
  const DatasetPtr data =
      open_other_data(absolute_paths(flags.data), model.job, {.labelled = false, .kept = flags.keep}, log);

  Cluster alone;
  Runtime runtime(model.job, Access::kRead, alone, log);
  model.load_into(runtime.engine());

  Destination destination(flags.output, data->files, model);
  destination.write(header(flags.keep, schema));
  const ScoreTotals totals =
      score(runtime.engine(), runtime.model(), data, [&](const Batch& batch, const Outputs& outputs) {
        destination.write(lines(batch, outputs, flags.keep.size(), schema));
      });
  destination.commit();
  HealthWatch(log).check_inputs(*data, totals, "scored");
  log.info("scored {}", count_of(totals.rows, "row"));
}

}  // namespace rectool
