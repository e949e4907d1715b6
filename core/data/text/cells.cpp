#include "core/data/text/cells.h"

#include <fmt/format.h>

#include "kernels/cpu/byte_marks.h"

namespace rectool {
namespace {

constexpr size_t kNone = std::string_view::npos;

size_t skip_blanks(std::string_view text, size_t at, const Dialect& dialect) {
  while (at < text.size() && is_blank(text[at]) && text[at] != dialect.delimiter.front()) ++at;
  return at;
}

bool has_delimiter_at(std::string_view text, size_t at, const Dialect& dialect) {
  return text.substr(at).starts_with(dialect.delimiter);
}

bool has_quote_at(std::string_view text, size_t at, const Dialect& dialect) {
  return at < text.size() && text[at] == dialect.quote && dialect.quote != kNoCharacter;
}

// Says whether the character at that place only protects the next. Before any other, as in \N, it is plain text.
bool has_escape_at(std::string_view text, size_t at, const Dialect& dialect) {
  if (text[at] != dialect.escape || dialect.escape == kNoCharacter || at + 1 == text.size()) return false;
  const char next = text[at + 1];
  return next == dialect.quote || next == dialect.escape || next == dialect.delimiter.front();
}

// Finds the quote that closes the one at `open`. Two in a row stand for one.
size_t closing_quote(std::string_view text, size_t open, const Dialect& dialect) {
  const std::array marks{dialect.quote, dialect.escape};
  for (size_t at = open + 1;; ++at) {
    at = dialect.escape == kNoCharacter ? text.find(dialect.quote, at)
                                        : text.find_first_of(marks.data(), at, marks.size());
    if (at == kNone) return at;
    const bool is_quote = text[at] == dialect.quote;
    if (is_quote && !has_quote_at(text, at + 1, dialect)) return at;
    if (is_quote || has_escape_at(text, at, dialect)) ++at;
  }
}

size_t end_of_plain_cell(std::string_view text, size_t at, const Dialect& dialect) {
  while (at < text.size() && text[at] != '\n' && !has_delimiter_at(text, at, dialect))
    at += has_escape_at(text, at, dialect) ? 2 : 1;
  return at;
}

std::string_view unescape(std::string_view cell, bool is_quoted, const Dialect& dialect, Fields& fields) {
  if (cell.find(dialect.escape) == kNone && (!is_quoted || cell.find(dialect.quote) == kNone)) return cell;
  std::string& text = fields.rewritten.emplace_front();
  for (size_t at = 0; at < cell.size(); ++at) {
    const bool is_doubled = is_quoted && cell[at] == dialect.quote && at + 1 < cell.size();
    if (is_doubled || has_escape_at(cell, at, dialect)) ++at;
    text += cell[at];
  }
  return text;
}

[[gnu::cold]] std::string describe_stray_quote(std::string_view record, size_t start, bool is_closed) {
  return fmt::format(
      "column {}: the quote that opens {} {}; if quotes are plain text in this file, set data.quote to none, and if "
      "it writes them with a backslash, set data.escape",
      start + 1, quote(record.substr(start)), is_closed ? "closes before the field ends" : "is never closed");
}

}  // namespace

[[gnu::flatten]] void split_cells(std::string_view record, const Dialect& dialect, Fields& fields) {
  if (const size_t nul = record.find('\0'); nul != kNone) {
    fields.malformed = fmt::format("column {}: {} holds a NUL byte", nul + 1, quote(record.substr(nul)));
    return;
  }
  const char delimiter = dialect.delimiter.front();
  const size_t delimiter_size = dialect.delimiter.size();
  const bool is_usual = delimiter_size == 1 && dialect.escape == kNoCharacter;
  find_marks(record, delimiter, fields.marks);
  const uint32_t* mark = fields.marks.data();
  for (size_t at = 0; at <= record.size(); at += delimiter_size) {
    const size_t start = skip_blanks(record, at, dialect);
    std::string_view cell;
    if (has_quote_at(record, start, dialect)) {
      const size_t close = closing_quote(record, start, dialect);
      if (close != kNone) at = skip_blanks(record, close + 1, dialect);
      if (close != kNone && (at == record.size() || has_delimiter_at(record, at, dialect))) {
        if (!fields.add({}, trim(unescape(record.substr(start + 1, close - start - 1), true, dialect, fields)))) return;
        continue;
      }
      if (!dialect.keeps_stray_quotes) {
        fields.malformed = describe_stray_quote(record, start, close != kNone);
        return;
      }
    }
    if (is_usual) {
      while (*mark < record.size() && (*mark < start || record[*mark] != delimiter)) ++mark;
      at = *mark;
      mark += at < record.size() ? 1 : 0;
      cell = record.substr(start, at - start);
    } else {
      at = end_of_plain_cell(record, start, dialect);
      cell = unescape(record.substr(start, at - start), false, dialect, fields);
    }
    if (!fields.add({}, trim(cell))) return;
  }
}

size_t find_record_end(std::string_view text, const Dialect& dialect, bool at_end) {
  const size_t line_end = text.find('\n');
  if (dialect.quote == kNoCharacter || text.substr(0, line_end).find(dialect.quote) == kNone) return line_end;
  for (size_t at = 0; at < text.size(); at += dialect.delimiter.size()) {
    at = skip_blanks(text, at, dialect);
    if (has_quote_at(text, at, dialect)) {
      const size_t close = closing_quote(text, at, dialect);
      if (close == kNone) return at_end ? line_end : kNone;
      at = skip_blanks(text, close + 1, dialect);
      // The text may end in the middle of a delimiter.
      if (!at_end && text.size() - at < dialect.delimiter.size()) return kNone;
      if (at < text.size() && !has_delimiter_at(text, at, dialect) && text[at] != '\n') return line_end;
    }
    at = end_of_plain_cell(text, at, dialect);
    if (at >= text.size()) break;
    if (text[at] == '\n') return at;
  }
  return kNone;
}

// A line looks like a row if it has as many cells as the file has columns, and numbers where the first line has them.
bool looks_like_several_rows(std::string_view record, const Dialect& dialect, size_t columns) {
  const Dialect unquoted{.delimiter = dialect.delimiter, .quote = kNoCharacter};
  std::vector<bool> is_number;
  Fields cells;
  size_t lines = 0;
  size_t rows = 0;
  for_each_piece(record, "\n", [&](std::string_view line) {
    cells.clear();
    split_cells(line, unquoted, cells);
    ++lines;
    if (cells.items.size() != columns) return;
    bool fits = true;
    bool shares_number = false;
    for (size_t i = 0; i < columns; ++i) {
      const bool has_number = parse_number(cells.items[i].text).has_value();
      if (lines == 1) is_number.push_back(has_number);
      fits = fits && !is_number.empty() && (!is_number[i] || has_number || cells.items[i].text.empty());
      shares_number = shares_number || (fits && is_number[i] && has_number);
    }
    rows += fits && (shares_number || std::ranges::count(is_number, true) == 0) ? 1 : 0;
  });
  // Prose may well have one delimiter in each line.
  const bool can_tell = columns > 2 || std::ranges::count(is_number, true) > 0;
  return can_tell && columns > 1 && rows >= 2 && 2 * rows > lines;
}

}  // namespace rectool
