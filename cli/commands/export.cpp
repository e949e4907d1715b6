#include <fmt/ranges.h>

#include <nlohmann/json.hpp>
#include <unordered_set>

#include "cli/job/vectors.h"
#include "cli/output/cell_writer.h"
#include "cli/output/destination.h"
#include "core/data/files/listing.h"
#include "core/onnx/onnx_export.h"

namespace rectool {
namespace {

// In word2vec's formats a name is UTF-8, and ends at white space.
void make_single_words(Names& names, Log& log) {
  std::string example;
  for (std::string& name : names) {
    const std::string before = name;
    std::ranges::replace_if(
        name, [](char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }, '_');
    if (!is_utf8(name)) name = printable(name);
    if (name != before && example.empty()) example = fmt::format("{} as {}", quote(before), quote(name));
  }
  if (example.empty()) return;
  std::unordered_set<std::string_view> seen;
  for (const std::string& name : names) {
    if (!seen.insert(name).second)
      throw DataError("two names would both be written as {}\n  use --format tsv", quote(name));
  }
  log.warn("names_changed", "this format cannot hold some names, and has {}; --format tsv keeps white space", example);
}

void write_vectors(const NamedVectors& vectors, std::string_view format, Destination& destination, Log& log) {
  const bool tsv = format == "tsv";
  CellWriter cells('\t');
  std::string text = tsv ? "" : fmt::format("{} {}\n", vectors.names.size(), vectors.dim);
  for (size_t row = 0; row < vectors.names.size(); ++row) {
    const std::span<const float> values(vectors.matrix().row(row), vectors.dim);
    text += tsv ? cells.cell(vectors.names[row]) + '\t' : vectors.names[row] + ' ';
    if (format == "word2vec") {
      text.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
    } else {
      fmt::format_to(std::back_inserter(text), "{}", fmt::join(values, tsv ? "\t" : " "));
    }
    text += '\n';
    if (text.size() >= kFlushBytes) destination.write(std::exchange(text, {}));
  }
  destination.write(text);
  cells.warn_of_marks("--format word2vec-text has them unmarked", log);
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
}

}  // namespace

void export_command(const ExportFlags& flags, Log& log, Report& report) {
  const SavedModel model(flags, Purpose::kUse, log);
  if (flags.format == "onnx") return export_onnx(flags, model, log, report);
  if (flags.external_data) throw ConfigError("--external-data applies only to --format onnx");
  Destination destination(flags.output, list_data_files(absolute_paths(flags.data)), model);
  NamedVectors vectors = load_vectors(model, flags, flags.data, log);
  if (flags.format != "tsv") make_single_words(vectors.names, log);
  write_vectors(vectors, flags.format, destination, log);
  destination.commit();
  report.json = {{"output", flags.output}, {"rows", vectors.names.size()}, {"dim", vectors.dim}};
  log.info("wrote {} to {}", count_of(vectors.names.size(), "vector"), shown(flags.output));
}

}  // namespace rectool
