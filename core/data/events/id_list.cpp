#include "core/data/events/id_list.h"

#include "core/base/error.h"
#include "core/data/files/listing.h"
#include "core/data/reading/first_rows.h"

namespace rectool {
namespace {

Names read_column(const DataFiles& files, const ReadOptions& options, const std::string& column, size_t most) {
  Names ids;
  visit_first_rows(files, options, Columns({}, false, {column}), [&](const Record& record, const Fields& fields) {
    if (!fields.malformed.empty()) throw DataError("{}: {}", record.place(), fields.malformed);
    if (const Field* id = fields.find(column)) ids.emplace_back(id->text);
    return ids.size() < most;
  });
  return ids;
}

bool names_its_columns(const DataFiles& files, const std::string& column) {
  const std::string extension = data_extension(files.front().path());
  if (extension == ".parquet" || extension == ".jsonl") return true;
  const ReadOptions whole_lines{
      .format = Format::kCsv, .delimiter = "\x01", .quote = kNoCharacter, .columns = {"line"}};
  const Names first = read_column(files, whole_lines, "line", 1);
  if (first.empty()) return false;
  std::string line = lower_case(first.front());
  std::erase(line, '"');
  return trim(line) == lower_case(column) ||
         (line.find_first_of(",;\t|") != std::string::npos && line.find(lower_case(column)) != std::string::npos);
}

}  // namespace

Names read_id_list(const Path& path, const std::string& column) {
  if (is_standard_input(path)) throw ConfigError("a list of ids cannot be standard input\n  save it to a file");
  const DataFiles files = list_data_files({path});
  ReadOptions options{.expected = {.all = {column}}};
  if (!names_its_columns(files, column)) {
    options.format = Format::kCsv;
    options.delimiter = "\t";
    options.columns = {column};
  }
  return read_column(files, options, column, SIZE_MAX);
}

}  // namespace rectool
