#include "core/word2vec/table_check.h"

#include <algorithm>
#include <vector>

#include "core/base/error.h"
#include "core/data/text/cells.h"
#include "core/data/text/format.h"

namespace rectool {
namespace {

constexpr size_t kLinesJudged = 50;
constexpr size_t kMinLines = 10;

// Gives the cells of the first lines, or nothing unless all have the same number of them.
std::vector<Names> table_of(std::string_view start, char separator) {
  std::vector<Names> rows;
  for (size_t end = start.find('\n'); end != std::string_view::npos && rows.size() < kLinesJudged;
       end = start.find('\n')) {
    Fields cells;
    split_cells(start.substr(0, end), {.delimiter = {separator}}, cells);
    Names& row = rows.emplace_back();
    for (const Field& cell : cells.items) row.emplace_back(cell.text);
    if (row.size() < 2 || row.size() != rows.front().size()) return {};
    start.remove_prefix(end + 1);
  }
  return rows;
}

bool has_number_column(const std::vector<Names>& rows) {
  for (size_t column = 0; column < rows.front().size(); ++column) {
    if (std::all_of(rows.begin() + 1, rows.end(),
                    [&](const Names& row) { return parse_number(row[column]).has_value(); }))
      return true;
  }
  return false;
}

}  // namespace

void refuse_table(const Path& file, std::string_view start, std::optional<char> delimiter) {
  const bool is_named_so = !delimiter && data_extension(file) == ".csv";
  for (const char separator : {',', '\t', ';'}) {
    const std::vector<Names> rows = table_of(start, separator);
    if (rows.size() < kMinLines) continue;
    const bool has_header =
        std::ranges::none_of(rows.front(), [](const std::string& cell) { return parse_number(cell).has_value(); });
    if (!has_header || (!is_named_so && !has_number_column(rows))) continue;
    throw DataError(
        "{}: this is a table, with the columns {}, and word2vec reads sentences\n  write one line for each user or "
        "session, with its items in order and spaces between them",
        shown(file), list_names(rows.front()));
  }
}

}  // namespace rectool
