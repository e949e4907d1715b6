#include "core/data/text/delimited_parser.h"

#include <algorithm>
#include <set>

#include "core/base/error.h"
#include "core/data/record.h"

namespace rectool {
namespace {

// Gives the length of the mark between thousands that the text starts with, or 0.
size_t thousands_mark_at(std::string_view text, char decimal_mark) {
  for (const std::string_view mark : {decimal_mark == ',' ? "." : ",", " ", "'", "\u00a0", "\u202f"}) {
    if (text.starts_with(mark)) return mark.size();
  }
  return 0;
}

}  // namespace

Names read_header(std::string_view header, const Dialect& dialect, std::string_view place) {
  Fields fields;
  split_cells(header, dialect, fields);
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
  if (at == 0 || at == std::string_view::npos || text[at] != mark || text.find_first_of(kDigits, at) != at + 1)
    return false;
  const size_t end = text.find_first_not_of(kDigits, at + 1);
  return end == std::string_view::npos || (text[end] != '.' && parse_number(text.substr(end - 1)));  // an exponent
}

std::optional<std::string> without_thousands_marks(std::string_view text, char mark) {
  const auto take_digits = [&] {
    const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
    text.remove_prefix(digits.size());
    return digits;
  };
  std::string plain(text.starts_with('-') ? "-" : "");
  text.remove_prefix(plain.size());
  const std::string_view first = take_digits();
  if (first.empty() || first.size() > 3 || first.starts_with('0') || thousands_mark_at(text, mark) == 0)
    return std::nullopt;
  plain += first;
  while (const size_t length = thousands_mark_at(text, mark)) {
    text.remove_prefix(length);
    const std::string_view group = take_digits();
    if (group.size() != 3) return std::nullopt;
    plain += group;
  }
  plain += text;
  return text.empty() || is_decimal(plain, mark) ? std::optional(plain) : std::nullopt;
}

bool is_comma_list(std::string_view text) {
  return std::ranges::count(text, ',') > 1 && text.find_first_not_of("0123456789,") == std::string_view::npos &&
         !without_thousands_marks(text, '.');
}

DelimitedParser::DelimitedParser(Dialect dialect, Names columns, const ExpectedNames& expected)
    : dialect_(std::move(dialect)), columns_(std::move(columns)) {
  std::set<std::string_view> seen;
  repeats_names_ = std::ranges::any_of(
      columns_, [&](const std::string& name) { return !name.empty() && !seen.insert(name).second; });
  if (!dialect_.decimal_comma) return;
  const std::set<std::string_view> numbers(expected.numbers.begin(), expected.numbers.end());
  const std::set<std::string_view> lists(expected.comma_lists.begin(), expected.comma_lists.end());
  for (const std::string& name : columns_) {
    const bool seems_list = commas_.size() < dialect_.comma_lists.size() && dialect_.comma_lists[commas_.size()];
    commas_.push_back(numbers.contains(name)               ? Commas::kDecimalOnly
                      : lists.contains(name) || seems_list ? Commas::kSeparate
                                                           : Commas::kDecimal);
  }
}

void DelimitedParser::read_decimal_commas(Fields& fields) const {
  for (size_t i = 0; i < commas_.size(); ++i) {
    std::string_view& text = fields.items[i].text;
    // Without a comma, only a column that must hold numbers shows that 192.168.100.200 is none.
    const bool may_be_grouped = commas_[i] == Commas::kDecimalOnly ||
                                (commas_[i] == Commas::kDecimal && text.find(',') != std::string_view::npos);
    if (const std::optional<std::string> plain = may_be_grouped ? without_thousands_marks(text, ',') : std::nullopt)
      text = fields.keep(*plain);
    if (commas_[i] == Commas::kDecimalOnly && text.find('.') != std::string_view::npos) {
      fields.malformed = fmt::format(
          "{} of {} has a point, and the file's decimal mark is a comma; if that is wrong, set data.decimal",
          quote(text), quote(columns_[i]));
      return;
    }
    const bool numbers =
        commas_[i] == Commas::kDecimalOnly && text.find(',') != std::string_view::npos;  // perhaps a vector of them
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
  return std::make_unique<DelimitedParser>(Dialect{"\t"}, std::move(columns));
}

void DelimitedParser::split(const Record& record, Fields& fields) const {
  split_cells(record.text, dialect_, fields);
  if (!fields.malformed.empty()) return;
  if (fields.items.size() != columns_.size()) {
    fields.malformed = fmt::format("{} where the file has {}: {}", count_of(fields.items.size(), "field"),
                                   count_of(columns_.size(), "column"), quote(record.text));
    return;
  }
  for (size_t i = 0; i < columns_.size(); ++i) fields.items[i].name = columns_[i];
  read_decimal_commas(fields);
}

}  // namespace rectool
