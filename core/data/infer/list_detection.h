#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/data/infer/column_sample.h"

namespace rectool {

// A column's values, cut into the items of each row.
struct ListSample {
  std::vector<Names> rows;  // Only those that have a value are here.

  size_t usual_length() const;
  // Says whether the items are numbers, and some have fractions.
  bool has_fractions(const SpellingRules& spelling) const;
  bool has_one_length() const;
};

// Gives the lists of a column whose form says that it has some: items of JSON or Parquet, a name that comes several
// times in a row, or brackets.
std::optional<ListSample> explicit_lists(const ColumnSample& column);

// Gives the number of values that most rows have.
size_t usual_width(const ColumnSample& column);

ListSample split_lists(const ColumnSample& column, char separator);

// Finds the character at which the values seem to be lists.
std::optional<char> guess_separator(std::span<const std::string> values);

}  // namespace rectool
