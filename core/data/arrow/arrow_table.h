#pragma once

#include "core/data/arrow/arrow_rows.h"
#include "core/data/dataset.h"

namespace rectool {

// Reads a table that another library holds in memory. Its values mean what they would in a Parquet file.
class ArrowTable {
 public:
  // The stream must outlive the object. `name` stands for it in messages.
  ArrowTable(ArrowArrayStream& stream, std::string name);

  Names column_names() const { return names_of(columns_); }
  // Calls `visit` with up to `most` rows at a time. A column that the dataset needs and the table lacks is a DataError.
  void read(const Dataset& dataset, size_t most, const std::function<void(std::vector<Record>)>& visit);

 private:
  void check(int status) const;

  ArrowArrayStream& stream_;
  std::string name_;
  std::vector<ArrowColumn> columns_;
};

}  // namespace rectool
