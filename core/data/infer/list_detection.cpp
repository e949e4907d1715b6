#include "core/data/infer/list_detection.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "core/data/values/pieces.h"

namespace rectool {
namespace {

// Splitting a list leaves far fewer different pieces than there were values, and splitting a name does not. Lists of
// many rare ids are told by their lengths, which vary.
bool seems_to_separate(const std::set<std::string_view>& values, char separator) {
  constexpr size_t kMinLists = 10;
  std::set<std::string_view> pieces;
  std::set<size_t> lengths;
  size_t lists = 0;
  bool all_have_digits = true;
  for (const std::string_view value : values) {
    size_t length = 0;
    for_each_piece(value, {&separator, 1}, [&](std::string_view piece) {
      piece = trim(piece);
      pieces.insert(piece);
      const bool is_id =
          piece.find_first_of("0123456789") != std::string_view::npos && piece.find(' ') == std::string_view::npos;
      all_have_digits = all_have_digits && is_id;
      ++length;
    });
    lengths.insert(length);
    lists += length > 1 ? 1 : 0;
  }
  if (lengths.size() > 1 && separator == '|' && 10 * lists >= values.size()) return true;
  if (lists < kMinLists || 2 * lists <= values.size()) return false;
  return (all_have_digits && lengths.size() > 2) ||
         (3 * pieces.size() < 2 * values.size() && (lengths.size() > 1 || separator != ' '));
}

}  // namespace

size_t ListSample::usual_length() const {
  std::map<size_t, size_t> counts;
  for (const Names& row : rows) counts[row.size()] += row.empty() ? 0 : 1;
  return std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; })->first;
}

// A few rows of another length are bad rows, and training will name them.
bool ListSample::has_one_length() const {
  const size_t usual = usual_length();
  const auto others =
      std::ranges::count_if(rows, [&](const Names& row) { return !row.empty() && row.size() != usual; });
  return 20 * others <= std::ssize(rows);
}

bool ListSample::has_fractions(const SpellingRules& spelling) const {
  bool found = false;
  for (const Names& row : rows) {
    for (const std::string& item : row) {
      if (spelling.is_missing_number(item)) continue;
      const std::optional<double> number = parse_number(item);
      if (!number) return false;
      found = found || *number != std::floor(*number);
    }
  }
  return found;
}

std::optional<ListSample> explicit_lists(const ColumnSample& column) {
  const auto bracketed = [](const ColumnSample::Value& value) { return is_bracketed_list(value.text); };
  const bool has_brackets = !column.has_items && std::ranges::all_of(column.values, bracketed);
  const bool repeats = std::ranges::adjacent_find(column.values, {}, &ColumnSample::Value::row) != column.values.end();
  if (!has_brackets && !repeats && !column.has_items) return std::nullopt;

  ListSample lists;
  for (size_t i = 0; i < column.values.size(); ++i) {
    const ColumnSample::Value& value = column.values[i];
    if (i == 0 || value.row != column.values[i - 1].row) lists.rows.emplace_back();
    const auto add = [&](std::string_view item) {
      lists.rows.back().emplace_back(item);
      return true;
    };
    if (has_brackets) {
      for_each_list_item(value.text, add);
    } else {
      add(value.text);
    }
  }
  return lists;
}

size_t usual_width(const ColumnSample& column) {
  const std::optional<ListSample> lists = column.values.empty() ? std::nullopt : explicit_lists(column);
  return lists ? std::max<size_t>(lists->usual_length(), 1) : 1;
}

ListSample split_lists(const ColumnSample& column, char separator) {
  ListSample lists;
  for (const ColumnSample::Value& value : column.values) {
    Names& row = lists.rows.emplace_back();
    for_each_piece(value.text, {&separator, 1}, [&](std::string_view piece) { row.emplace_back(trim(piece)); });
  }
  return lists;
}

std::optional<char> guess_separator(std::span<const std::string> values) {
  const std::set<std::string_view> different(values.begin(), values.end());
  for (const char separator : {'|', ';', ',', ' '}) {
    const auto has_it = [&](std::string_view value) { return value.find(separator) != std::string_view::npos; };
    if (std::ranges::any_of(different, has_it) && seems_to_separate(different, separator)) return separator;
  }
  return std::nullopt;
}

}  // namespace rectool
