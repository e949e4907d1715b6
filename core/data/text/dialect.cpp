#include "core/data/text/dialect.h"

#include <algorithm>
#include <set>

#include "core/base/error.h"
#include "core/data/text/delimited_parser.h"

namespace rectool {
namespace {

constexpr size_t kMaxTitleLines = 20;
constexpr size_t kRowsForDecimals = 2000;

// Calls take(offset, cells) on the first records that are not blank.
template <class Take>
void for_first_records(std::string_view text, const Dialect& dialect, size_t most, const Take& take) {
  Fields fields;
  for (size_t offset = 0; offset < text.size() && most > 0;) {
    const std::string_view record = text.substr(offset, find_record_end(text.substr(offset), dialect, true));
    fields.clear();
    split_cells(record, dialect, fields);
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
  Dialect dialect;
  size_t offset = 0;
  size_t matches = 0;
  size_t cells = 0;

  auto rank() const { return std::pair(matches, cells > 1); }
};

// Tools that write tabs or Hive's delimiter mostly know nothing of quotes.
Dialect dialect_with(const std::string& delimiter, const ReadOptions& options) {
  return {.delimiter = delimiter,
          .quote = options.quote.value_or('"'),
          .escape = options.escape.value_or(kNoCharacter),
          .keeps_stray_quotes = !options.quote && delimiter != "," && delimiter != ";"};
}

// RecBole writes each name with its type.
std::string_view without_type(std::string_view name) {
  for (const std::string_view type : {":token", ":token_seq", ":float", ":float_seq"}) {
    if (name.ends_with(type)) return name.substr(0, name.size() - type.size());
  }
  return name;
}

Candidate find_header(std::string_view start, const Names& delimiters, const ReadOptions& options) {
  std::set<std::string> expected;
  for (const std::string& name : options.expected.all) expected.insert(lower_case(name));
  const size_t lines = options.columns.empty() && options.skip_lines == 0 ? kMaxTitleLines + 1 : 1;
  std::optional<Candidate> best;
  for (const std::string& delimiter : delimiters) {
    const Dialect dialect = dialect_with(delimiter, options);
    bool first = true;
    for_first_records(start, dialect, lines, [&](size_t offset, const std::vector<Field>& cells) {
      Candidate found{dialect, offset, 0, filled(cells)};
      for (const Field& cell : cells) found.matches += expected.count(lower_case(cell.text));
      // A later line must have a name that is expected.
      if ((std::exchange(first, false) || found.matches > 0) && (!best || found.rank() > best->rank())) best = found;
    });
  }
  return best.value_or(Candidate{dialect_with(delimiters.front(), options)});
}

// A title is sparse. A full line above the header may be a row, and is not dropped unasked.
void require_only_titles(std::string_view above, const Candidate& header, const std::string& file, uint64_t line) {
  for_first_records(above, header.dialect, kMaxTitleLines, [&](size_t offset, const std::vector<Field>& cells) {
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

std::vector<bool> find_comma_lists(std::string_view text, const Dialect& dialect) {
  std::vector<bool> lists;
  for_first_records(text, dialect, kRowsForDecimals, [&](size_t /*offset*/, const std::vector<Field>& cells) {
    lists.resize(std::max(lists.size(), cells.size()));
    for (size_t i = 0; i < cells.size(); ++i) lists[i] = lists[i] || is_comma_list(cells[i].text);
  });
  return lists;
}

bool has_decimal_commas(std::string_view text, const Dialect& dialect, const ReadOptions& options) {
  std::vector<bool> lists = dialect.comma_lists;
  size_t commas = 0;
  size_t points = 0;
  for_first_records(text, dialect, kRowsForDecimals, [&](size_t offset, const std::vector<Field>& cells) {
    lists.resize(std::max(lists.size(), cells.size()));
    for (size_t i = 0; i < cells.size(); ++i) {
      if (offset == 0 && std::ranges::count(options.expected.comma_lists, cells[i].text) > 0) lists[i] = true;
      const bool is_grouped =
          cells[i].text.find(',') != std::string_view::npos && without_thousands_marks(cells[i].text, ',');
      commas += !lists[i] && (is_grouped || is_plainly_decimal(cells[i].text, ',')) ? 1 : 0;
      points += is_plainly_decimal(cells[i].text, '.') ? 1 : 0;
    }
  });
  return commas > points;
}

// Among semicolons, 2.542 may be a fraction or some thousands. Only another number with a point can tell.
void refuse_ambiguous_points(std::string_view text, const Dialect& dialect, const ReadOptions& options,
                             const std::string& file) {
  Names header = options.columns;
  std::string doubtful;
  bool has_fraction = false;
  for_first_records(text, dialect, kRowsForDecimals, [&](size_t offset, const std::vector<Field>& cells) {
    for (size_t i = 0; i < cells.size(); ++i) {
      const std::string_view cell = cells[i].text;
      if (offset == 0 && options.columns.empty()) header.emplace_back(cell);
      has_fraction = has_fraction || is_plainly_decimal(cell, '.');
      if (doubtful.empty() && i < header.size() && is_decimal(cell, '.') &&
          std::ranges::count(options.expected.numbers, header[i]) > 0)
        doubtful = fmt::format("{} of {}", quote(cell), quote(header[i]));
    }
  });
  if (has_fraction || doubtful.empty()) return;
  throw DataError(
      "{}: the point in {} may start a fraction or separate thousands\n  set data.decimal to \".\" for the first, "
      "or to \",\" for the second",
      file, doubtful);
}

// Counts the lines that are not whole, well-formed records of the first line's length.
size_t count_broken_lines(std::string_view text, const Dialect& dialect) {
  std::optional<size_t> columns;
  size_t broken = 0;
  Fields fields;
  for_each_piece(text, "\n", [&](std::string_view line) {
    fields.clear();
    split_cells(line, dialect, fields);
    if (!columns) columns = fields.items.size();
    broken += !fields.malformed.empty() || fields.items.size() != columns ? 1 : 0;
  });
  return broken;
}

// Spark writes a quote within a field as \". In RFC 4180, those two characters can end a field.
bool has_escaped_quotes(std::string_view text, const Dialect& dialect) {
  if (text.find(std::string{'\\', dialect.quote}) == std::string_view::npos) return false;
  Dialect escaping = dialect;
  escaping.escape = '\\';
  return count_broken_lines(text, escaping) < count_broken_lines(text, dialect);
}

}  // namespace

Dialect detect_dialect(std::string_view start, Format format, const ReadOptions& options, const std::string& file,
                       uint64_t line) {
  const Names delimiters = options.delimiter                       ? Names{*options.delimiter}
                           : format == Format::kTsv                ? Names{"\t"}
                           : start.find('\x01') < start.find('\n') ? Names{"\x01"}
                           : has_double_colons(start)              ? Names{"::"}
                                                                   : Names{",", ";", "\t", "|"};
  const Candidate header = find_header(start, delimiters, options);
  require_only_titles(start.substr(0, header.offset), header, file, line);

  const std::string_view table = start.substr(header.offset);
  Dialect dialect = header.dialect;
  dialect.title_bytes = header.offset;
  if (!options.escape && dialect.quote != kNoCharacter && has_escaped_quotes(table, dialect)) dialect.escape = '\\';
  // Spreadsheets write semicolons where the comma is taken. A config that gives the delimiter gives the mark too.
  const bool guessed = dialect.delimiter == ";" && !options.delimiter && !options.decimal;
  if (guessed || options.decimal == ',') dialect.comma_lists = find_comma_lists(table, dialect);
  dialect.decimal_comma = guessed ? has_decimal_commas(table, dialect, options) : options.decimal == ',';
  if (guessed && !dialect.decimal_comma) refuse_ambiguous_points(table, dialect, options, file);
  return dialect;
}

bool has_double_colons(std::string_view start) {
  const size_t colon = start.find(':');
  return colon < start.find_first_of(",;|\t\n ") && start.substr(colon).starts_with("::");
}

bool has_typed_names(std::string_view header) {
  bool all = true;
  for_each_piece(header, "\t", [&](std::string_view name) { all = all && without_type(trim(name)) != trim(name); });
  return all;
}

void drop_types(Names& columns, const Names& expected) {
  const auto has_type = [&](const std::string& name) {
    return without_type(name) != name && std::ranges::count(expected, name) == 0;
  };
  if (!std::ranges::all_of(columns, has_type)) return;
  for (std::string& name : columns) name.resize(without_type(name).size());
}

}  // namespace rectool
