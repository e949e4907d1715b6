#include "core/data/text/delimited_parser.h"

#include <algorithm>
#include <set>

#include "core/base/error.h"
#include "kernels/cpu/byte_marks.h"

namespace rectool {
namespace {

constexpr size_t kNone = std::string_view::npos;

size_t skip_blanks(std::string_view text, size_t at, char delimiter) {
  while (at < text.size() && is_blank(text[at]) && text[at] != delimiter) ++at;
  return at;
}

// The quote that closes the one at `open`. Two in a row stand for one.
size_t closing_quote(std::string_view text, size_t open) {
  size_t at = text.find('"', open + 1);
  while (at != kNone && at + 1 < text.size() && text[at + 1] == '"') at = text.find('"', at + 2);
  return at;
}

std::string_view unquote(std::string_view inside, Fields& fields) {
  if (inside.find('"') == kNone) return inside;
  std::string& text = fields.rewritten.emplace_front();
  for_each_piece(inside, "\"\"", [&](std::string_view piece) { text.append(piece).push_back('"'); });
  text.pop_back();
  return text;
}

}  // namespace

[[gnu::flatten]] void split_cells(std::string_view record, char delimiter, Fields& fields) {
  if (const size_t nul = record.find('\0'); nul != kNone) {
    fields.malformed = fmt::format("column {}: {} holds a NUL byte", nul + 1, quote(record.substr(nul)));
    return;
  }
  find_marks(record, delimiter, fields.marks);
  const uint32_t* mark = fields.marks.data();
  for (size_t at = 0; at <= record.size(); ++at) {
    at = skip_blanks(record, at, delimiter);
    const size_t start = at;
    if (start == record.size() || record[start] != '"') {
      while (*mark < record.size() && (*mark < start || record[*mark] != delimiter)) ++mark;
      at = *mark;
      mark += at < record.size() ? 1 : 0;
      if (!fields.add({}, trim(record.substr(start, at - start)))) return;
      continue;
    }
    const size_t close = closing_quote(record, start);
    if (close != kNone) at = skip_blanks(record, close + 1, delimiter);
    if (close == kNone || (at < record.size() && record[at] != delimiter)) {
      fields.malformed = fmt::format("column {}: the quote that opens {} {}", start + 1, quote(record.substr(start)),
                                     close == kNone ? "is never closed" : "closes before the field ends");
      return;
    }
    if (!fields.add({}, trim(unquote(record.substr(start + 1, close - start - 1), fields)))) return;
  }
}

size_t find_record_end(std::string_view text, char delimiter, bool at_end) {
  const size_t line_end = text.find('\n');
  if (text.substr(0, line_end).find('"') == kNone) return line_end;
  for (size_t at = 0; at < text.size(); ++at) {
    at = skip_blanks(text, at, delimiter);
    if (at < text.size() && text[at] == '"') {
      const size_t close = closing_quote(text, at);
      if (close == kNone) return at_end ? line_end : kNone;
      at = skip_blanks(text, close + 1, delimiter);
      if (at < text.size() && text[at] != delimiter && text[at] != '\n') return line_end;
    }
    while (at < text.size() && text[at] != delimiter && text[at] != '\n') ++at;
    if (at >= text.size()) break;
    if (text[at] == '\n') return at;
  }
  return kNone;
}

Names read_header(std::string_view header, char delimiter, std::string_view place) {
  Fields fields;
  split_cells(header, delimiter, fields);
  if (!fields.malformed.empty()) throw DataError("{}: in the header, {}", place, fields.malformed);
  Names columns;
  std::set<std::string_view> seen;
  for (const Field& field : fields.items) {
    if (!field.text.empty() && !seen.insert(field.text).second) {
      throw DataError(
          "{}: the header has {} twice\n  the first line must give each column a name of its own; if the file has no "
          "header, set data.columns",
          place, quote(field.text));
    }
    columns.emplace_back(field.text);
  }
  return columns;
}

bool is_decimal(std::string_view text, char mark) {
  constexpr std::string_view kDigits = "0123456789";
  if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
  const size_t at = text.find_first_not_of(kDigits);
  if (at == 0 || at == kNone || text[at] != mark || text.find_first_of(kDigits, at) != at + 1) return false;
  const size_t end = text.find_first_not_of(kDigits, at + 1);
  return end == kNone || (text[end] != '.' && parse_number(text.substr(end - 1)));  // an exponent
}

DelimitedParser::DelimitedParser(char delimiter, Names columns, bool decimal_comma, const ExpectedNames& expected)
    : delimiter_(delimiter), columns_(std::move(columns)) {
  std::set<std::string_view> seen;
  repeats_names_ = std::ranges::any_of(
      columns_, [&](const std::string& name) { return !name.empty() && !seen.insert(name).second; });
  if (!decimal_comma) return;
  const std::set<std::string_view> numbers(expected.numbers.begin(), expected.numbers.end());
  const std::set<std::string_view> lists(expected.comma_lists.begin(), expected.comma_lists.end());
  for (const std::string& name : columns_) {
    commas_.push_back(lists.contains(name)     ? Commas::kSeparate
                      : numbers.contains(name) ? Commas::kDecimalOnly
                                               : Commas::kDecimal);
  }
}

void DelimitedParser::read_decimal_commas(Fields& fields) const {
  for (size_t i = 0; i < commas_.size(); ++i) {
    std::string_view& text = fields.items[i].text;
    if (commas_[i] == Commas::kDecimalOnly && text.find('.') != kNone) {
      fields.malformed = fmt::format(
          "{} of {} has a point, and the file's decimal mark is a comma; remove thousands separators, or set "
          "data.decimal",
          quote(text), quote(columns_[i]));
      return;
    }
    const bool numbers = commas_[i] == Commas::kDecimalOnly && text.find(',') != kNone;  // perhaps a vector of them
    if (!numbers && (commas_[i] == Commas::kSeparate || !is_decimal(text, ','))) continue;
    std::string& pointed = fields.rewritten.emplace_front(text);
    std::ranges::replace(pointed, ',', '.');
    text = pointed;
  }
}

std::unique_ptr<Parser> DelimitedParser::for_criteo(std::string_view first_record) {
  Names columns;
  if (std::ranges::count(first_record, '\t') + 1 != kCriteoFeatures) columns.emplace_back("label");
  for (size_t i = 1; i <= kCriteoDense; ++i) columns.push_back(fmt::format("I{}", i));
  for (size_t i = 1; i <= kCriteoFeatures - kCriteoDense; ++i) columns.push_back(fmt::format("C{}", i));
  return std::make_unique<DelimitedParser>('\t', std::move(columns));
}

void DelimitedParser::split(std::string_view record, Fields& fields) const {
  split_cells(record, delimiter_, fields);
  if (!fields.malformed.empty()) return;
  if (fields.items.size() != columns_.size()) {
    fields.malformed = fmt::format("{} where the file has {}: {}", count_of(fields.items.size(), "field"),
                                   count_of(columns_.size(), "column"), quote(record));
    return;
  }
  for (size_t i = 0; i < columns_.size(); ++i) fields.items[i].name = columns_[i];
  read_decimal_commas(fields);
}

}  // namespace rectool
