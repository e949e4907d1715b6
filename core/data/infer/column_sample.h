#pragma once

#include <map>

#include "core/data/columns.h"

namespace rectool {

// What the first rows have under one name.
struct ColumnSample {
  std::string name;
  uint64_t values = 0;
  uint64_t ids = 0;  // plain digits
  uint64_t fractions = 0;
  uint64_t words = 0;
  uint64_t decimal_words = 0;         // of those, what a person would call a number
  std::string first_word;             // with its place
  std::map<size_t, uint64_t> widths;  // rows, by how many values they gave

  size_t usual_width() const;
};

struct DataSample {
  Format format = Format::kAuto;
  bool has_header = false;
  std::vector<ColumnSample> columns;  // in order of appearance
};

// Reads the first 10,000 rows. Files with a header must have the `required` columns.
DataSample sample_columns(const std::vector<Path>& patterns, const ReadOptions& options, const Columns& required);

}  // namespace rectool
