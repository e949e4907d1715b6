#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <algorithm>
#include "core/base/digits.h"

namespace rectool {

inline constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

using Names = std::vector<std::string>;

// Users' text, safe to show: control characters and invalid UTF-8 are escaped.
std::string printable(std::string_view text);
// The same for a whole message, whose parts may have been escaped already: it keeps line breaks, quotes and
// backslashes.
std::string printable_message(std::string_view text);
// `printable` in single quotes, and cut if long.
std::string quote(std::string_view text);
// Joins names as "a, b, c", and cuts the list after `limit` of them.
std::string list_names(std::span<const std::string> names, size_t limit = 24);
// Gives "; did you mean 'x'?" if a candidate is close enough to be a typo, and otherwise nothing.
std::string suggestion(std::string_view name, std::span<const std::string> candidates);

std::string with_commas(uint64_t count);
// Gives text such as "1 row", "2,000 rows".
std::string count_of(uint64_t count, std::string_view noun);
std::string format_bytes(double bytes);
std::string format_duration(double seconds);

bool is_utf8(std::string_view text);
// Unicode's case folding, for comparing. Text that is not UTF-8 stays as it is.
std::string lower_case(std::string_view text);
// Says whether a spreadsheet would run the text.
bool looks_like_formula(std::string_view text);
// A cell of a CSV or TSV file. What looks like a formula gets the apostrophe that marks it as text.
std::string csv_cell(std::string_view text, char delimiter = ',');

constexpr bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\r'; }

constexpr std::string_view trim(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

// Unlike `trim`, it also takes line breaks away.
constexpr std::string_view trim_space(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

template <class Visitor>
void for_each_piece(std::string_view text, std::string_view separator, const Visitor& visit) {
  // Pieces are mostly a few bytes: a call to memchr would cost more than the search.
  size_t start = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] != separator.front() || (separator.size() > 1 && !text.substr(at).starts_with(separator))) continue;
    visit(text.substr(start, at - start));
    start = at + separator.size();
    at = start - 1;
  }
  visit(text.substr(start));
}

// Digits only, without a leading zero: the one way to write that number.
inline std::optional<uint64_t> parse_canonical(std::string_view text) {
  constexpr std::string_view kLargest = "18446744073709551615";
  if (text.empty() || (text.front() == '0' && text.size() > 1)) return std::nullopt;
  if (text.size() >= kLargest.size() && (text.size() > kLargest.size() || text > kLargest)) return std::nullopt;
  uint64_t value = 0;
  for (size_t count = (text.size() - 1) % DigitWord::kMaxDigits + 1; !text.empty(); count = DigitWord::kMaxDigits) {
    const DigitWord word(text.substr(0, count));
    if (!word.all_digits()) return std::nullopt;
    value = value * 100'000'000 + word.value();
    text.remove_prefix(count);
  }
  return value;
}

// The whole text as a number, "nan" and "inf" included.
std::optional<double> parse_number(std::string_view text);

// The `name` of each item.
template <class Items>
Names names_of(const Items& items) {
  Names names;
  for (const auto& item : items) names.emplace_back(item.name);
  return names;
}

// The index of the item with that `name`.
template <class Items>
std::optional<size_t> find_named(const Items& items, std::string_view name) {
  size_t index = 0;
  for (const auto& item : items) {
    if (item.name == name) return index;
    ++index;
  }
  return std::nullopt;
}

}  // namespace rectool
