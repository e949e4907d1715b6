#include "cli/commands/commands.h"
#include "cli/config_flags.h"
#include "cli/output/tables/vector_file.h"
#include "core/data/files/listing.h"
#include "core/onnx/onnx_export.h"

namespace rectool {
namespace {

struct ExportFlags : RunFlags, TableChoice {
  std::string format;
  std::string output;
  bool external_data = false;
};

// For a model that retrieves items, the vectors of users and items are its towers' outputs, unless a layer is named.
std::optional<Side> tower_of(const TableChoice& choice, const Schema& schema) {
  if (!schema.is_retrieval || choice.layer) return std::nullopt;
  if (!choice.table || choice.table == schema.id_column(Side::kItem)) return Side::kItem;
  return choice.table == schema.id_column(Side::kUser) ? std::optional(Side::kUser) : std::nullopt;
}

void say_what_is_left_out(const Job& job, Log& log, Report& report) {
  const char* missing = ListFilters().drops_seen(job) ? "the removal of the user's own items"
                                                      : "the term for the items that the user has had before";
  report.json["left_out"] = missing;
  log.info("the product of a user's vector and an item's is the score, without {}", missing);
}

void export_onnx(const ExportFlags& flags, const SavedModel& model, Log& log, Report& report) {
  if (model.job.word2vec) throw ConfigError("word2vec has only its vectors\n  use --format word2vec");
  if (flags.table || flags.layer || !flags.data.empty())
    throw ConfigError("--table, --layer and --data do not apply to --format onnx, which is the whole model");
  Destination destination(flags.output, {}, model);
  OnnxGraph onnx;
  export_model(model.checkpoint, *model.job.model.graph, model.job.data.schema, onnx);
  report.json = {{"output", flags.output}, {"external_data", Json()}};
  std::optional<Destination> constants;
  if (flags.external_data || !onnx.fits_one_file()) {
    const Path path = flags.output + ".data";
    constants.emplace(path.string(), DataFiles(), model);
    onnx.move_constants_to(path.filename(), [&](std::string_view bytes) { constants->write(bytes); });
    report.json["external_data"] = path.string();
  }
  destination.write(onnx.serialize());
  if (constants) constants->commit();
  destination.commit();
  log.info("wrote {}{}", shown(flags.output), constants ? ", and its weights beside it: keep the two together" : "");
  if (model.job.data.schema.is_retrieval) say_what_is_left_out(model.job, log, report);
}

void export_command(const ExportFlags& flags, Log& log, Report& report) {
  const SavedModel model = open_saved_model(flags, Purpose::kUse, log);
  if (flags.format == "onnx") return export_onnx(flags, model, log, report);
  if (flags.external_data) throw ConfigError("--external-data applies only to --format onnx");
  Destination destination(flags.output, list_data_files(model.request.data), model);
  const std::optional<Side> tower = tower_of(flags, model.job.data.schema);
  NamedVectors vectors = tower ? load_tower_vectors(model, *tower, log) : load_vectors(model, flags, log);
  const size_t rows = vectors.names.size();
  const size_t dim = vectors.dim;
  write_vectors(std::move(vectors), flags.format, destination, log);
  destination.commit();
  report.json = {{"output", flags.output}, {"rows", rows}, {"dim", dim}};
  log.info("wrote {} to {}", count_of(rows, "vector"), shown(flags.output));
  if (tower) say_what_is_left_out(model.job, log, report);
}

}  // namespace

Subcommand add_export(CLI::App& root) {
  auto flags = std::make_shared<ExportFlags>();
  CLI::App& app = add_subcommand(
      root, "export", "Write a model, or a table's vectors, for other tools",
      "  rectool export --run runs/first --format onnx --output model.onnx\n"
      "  rectool export --run runs/words --format word2vec --output words.bin\n"
      "  rectool export --run runs/first --table user --data clicks.csv --format tsv --output users.tsv");
  add_run(app, *flags);
  add_text(app, "--format", flags->format, "FORMAT", "onnx is the whole model; word2vec is the binary form")
      ->required()
      ->check(CLI::IsMember({"onnx", "word2vec", "word2vec-text", "tsv"}));
  add_text(app, "--output", flags->output, "FILE", "Where to write")->required();
  app.add_flag("--external-data", flags->external_data,
               "For onnx: keep the weights in FILE.data, as a model over 2 GiB does anyway");
  add_table(app, *flags);
  add_text(app, "--data", flags->data, "PATH", "Data from which to recover the names of hashed keys");
  add_json(app);
  return {&app, [flags](Log& log, Report& report) { export_command(*flags, log, report); }};
}

}  // namespace rectool
