#pragma once

#include <string>
#include <vector>

#include "core/data/data_config.h"
#include "core/data/reading/spread_sample.h"

namespace rectool {

// The values that a sample has under one name. A missing one is left out, unless it is one of several in its row.
struct ColumnSample {
  struct Value {
    std::string text;
    uint32_t row = 0;
  };

  std::string name;
  std::vector<Value> values;
  bool has_items = false;   // whether some of them are items of a list in JSON or Parquet
  bool is_added = false;    // whether it comes from a folder's name or a side file
  std::string unsupported;  // If no slot can take it, this names its type.
};

struct DataSample {
  Format format = Format::kAuto;
  bool has_header = false;
  std::vector<ColumnSample> columns;  // in order of appearance
  std::vector<Record> rows;
  std::vector<double> labels;  // the first label of each row, or NaN
};

// The result points into the `records`.
DataSample sample_columns(const SpreadSample& records, const Schema& schema);

}  // namespace rectool
