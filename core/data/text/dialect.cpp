#include "core/data/text/dialect.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/base/error.h"
#include "core/data/text/delimited_parser.h"

namespace rectool {
namespace {

constexpr size_t kMaxTitleLines = 20;
constexpr size_t kRowsForDecimals = 2000;

// Calls take(offset, cells) on the first records that are not blank.
template <class Take>
void for_first_records(std::string_view text, char delimiter, size_t most, const Take& take) {
  Fields fields;
  for (size_t offset = 0; offset < text.size() && most > 0;) {
    const std::string_view record = text.substr(offset, find_record_end(text.substr(offset), delimiter, true));
    fields.clear();
    split_cells(record, delimiter, fields);
    if (std::ranges::any_of(fields.items, [](const Field& cell) { return !cell.text.empty(); })) {
      take(offset, fields.items);
      --most;
    }
    offset += record.size() + 1;
  }
}

size_t filled(const std::vector<Field>& cells) {
  return std::ranges::count_if(cells, [](const Field& cell) { return !cell.text.empty(); });
}

struct Candidate {
  char delimiter = ',';
  size_t offset = 0;
  size_t matches = 0;
  size_t cells = 0;

  auto rank() const { return std::pair(matches, cells > 1); }
};

Candidate find_header(std::string_view start, std::string_view delimiters, const ReadOptions& options) {
  std::set<std::string> expected;
  for (const std::string& name : options.expected.all) expected.insert(lower_case(name));
  const size_t lines = options.columns.empty() && options.skip_lines == 0 ? kMaxTitleLines + 1 : 1;
  std::optional<Candidate> best;
  for (const char delimiter : delimiters) {
    bool first = true;
    for_first_records(start, delimiter, lines, [&](size_t offset, const std::vector<Field>& cells) {
      Candidate found{delimiter, offset, 0, filled(cells)};
      for (const Field& cell : cells) found.matches += expected.count(lower_case(cell.text));
      // A later line must have a name that is expected.
      if ((std::exchange(first, false) || found.matches > 0) && (!best || found.rank() > best->rank())) best = found;
    });
  }
  return best.value_or(Candidate{delimiters.front()});
}

// A title is sparse. A full line above the header may be a row, and is not dropped unasked.
void require_only_titles(std::string_view above, const Candidate& header, const std::string& file, uint64_t line) {
  for_first_records(above, header.delimiter, kMaxTitleLines, [&](size_t offset, const std::vector<Field>& cells) {
    if (filled(cells) < std::max<size_t>(header.cells, 2)) return;
    const auto lines_in = [](std::string_view text) { return static_cast<uint64_t>(std::ranges::count(text, '\n')); };
    throw DataError(
        "{}:{}: this looks like a row, and the header seems to be line {}\n  to leave out all above it, set "
        "data.skip_lines to {}",
        file, line + lines_in(above.substr(0, offset)), line + lines_in(above), line + lines_in(above) - 1);
  });
}

// "1,5" can only be a decimal, while "1,500" may be a thousand and a half.
bool is_plainly_decimal(std::string_view text, char mark) {
  if (!is_decimal(text, mark)) return false;
  const size_t at = text.find(mark);
  const std::string_view whole = text.substr(0, at).substr(text.starts_with('-') ? 1 : 0);
  return text.size() - at != 4 || whole.size() > 3 || whole.starts_with('0');
}

bool has_decimal_commas(std::string_view text, const ReadOptions& options) {
  std::vector<bool> lists;
  size_t commas = 0;
  size_t points = 0;
  for_first_records(text, ';', kRowsForDecimals, [&](size_t offset, const std::vector<Field>& cells) {
    lists.resize(std::max(lists.size(), cells.size()));
    for (size_t i = 0; i < cells.size(); ++i) {
      if (offset == 0) lists[i] = std::ranges::count(options.expected.comma_lists, cells[i].text) > 0;
      commas += !lists[i] && is_plainly_decimal(cells[i].text, ',') ? 1 : 0;
      points += is_plainly_decimal(cells[i].text, '.') ? 1 : 0;
    }
  });
  return commas > points;
}

}  // namespace

Dialect detect_dialect(std::string_view start, Format format, const ReadOptions& options, const std::string& file,
                       uint64_t line) {
  const std::string delimiters = options.delimiter        ? std::string{*options.delimiter}
                                 : format == Format::kTsv ? "\t"
                                                          : ",;\t|";
  const Candidate header = find_header(start, delimiters, options);
  require_only_titles(start.substr(0, header.offset), header, file, line);
  // Spreadsheets write semicolons where the comma is taken. A config that gives the delimiter gives the mark too.
  const bool guessed = header.delimiter == ';' && !options.delimiter && !options.decimal;
  return {header.delimiter, guessed ? has_decimal_commas(start.substr(header.offset), options) : options.decimal == ',',
          header.offset};
}

void match_letter_case(Names& columns, const Names& expected) {
  const std::set<std::string> present(columns.begin(), columns.end());
  const std::set<std::string> wanted(expected.begin(), expected.end());
  std::map<std::string, std::vector<std::string*>> unclaimed;
  std::map<std::string, Names> unmet;
  for (std::string& column : columns) {
    if (!wanted.contains(column)) unclaimed[lower_case(column)].push_back(&column);
  }
  for (const std::string& name : wanted) {
    if (!present.contains(name)) unmet[lower_case(name)].push_back(name);
  }
  for (const auto& [folded, names] : unmet) {
    if (names.size() == 1 && unclaimed[folded].size() == 1) *unclaimed[folded].front() = names.front();
  }
}

}  // namespace rectool
