#include "cli/output/tables/vector_file.h"

#include <fmt/ranges.h>
#include <unordered_set>

#include "cli/output/tables/cell_writer.h"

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

}  // namespace

void write_vectors(NamedVectors vectors, std::string_view format, Destination& destination, Log& log) {
  const bool tsv = format == "tsv";
  if (!tsv) make_single_words(vectors.names, log);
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

}  // namespace rectool
