#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <unordered_set>

#include "cli/destination.h"
#include "cli/vectors.h"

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

void write_vectors(const NamedVectors& vectors, std::string_view format, Destination& destination) {
  const bool tsv = format == "tsv";
  std::string text = tsv ? "" : fmt::format("{} {}\n", vectors.names.size(), vectors.dim);
  for (size_t row = 0; row < vectors.names.size(); ++row) {
    const std::span<const float> values(vectors.matrix().row(row), vectors.dim);
    text += tsv ? csv_cell(vectors.names[row], '\t') + '\t' : vectors.names[row] + ' ';
    if (format == "word2vec") {
      text.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
    } else {
      fmt::format_to(std::back_inserter(text), "{}", fmt::join(values, tsv ? "\t" : " "));
    }
    text += '\n';
    if (text.size() >= kFlushBytes) destination.write(std::exchange(text, {}));
  }
  destination.write(text);
}

}  // namespace

void export_command(const ExportFlags& flags, Log& log, Report& report) {
  const SavedModel model(flags, log);
  Destination destination(flags.output, list_data_files(absolute_paths(flags.data)), model);
  NamedVectors vectors = load_vectors(model, flags, flags.data, log);
  if (flags.format != "tsv") make_single_words(vectors.names, log);
  write_vectors(vectors, flags.format, destination);
  destination.commit();
  report.json = {{"output", flags.output}, {"rows", vectors.names.size()}, {"dim", vectors.dim}};
  log.info("wrote {} to {}", count_of(vectors.names.size(), "vector"), shown(flags.output));
}

}  // namespace rectool
