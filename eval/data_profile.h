#pragma once

#include <limits>

#include "core/data/batch_stream.h"

namespace rectool {

// What `check-data` learns of one slot or label.
struct ColumnProfile {
  Column column;
  uint64_t rows = 0;    // valid rows that have a value
  uint64_t values = 0;  // in those rows
  uint64_t errors = 0;  // rows rejected because of it
  std::optional<uint64_t> largest_id;
  double min = std::numeric_limits<double>::infinity();
  double max = -std::numeric_limits<double>::infinity();
  double sum = 0;

  void note(double value);
};

struct DataErrorReport {
  std::string file;
  uint64_t line = 0;
  std::string slot;
  std::string message;
};

// Everything in some datasets, read by the code that training uses.
class DataProfile {
 public:
  static constexpr size_t kErrorsListed = 20;

  explicit DataProfile(const Schema& schema);

  // Reads all of it, whatever is wrong with its rows. Returns their number.
  uint64_t add(const Dataset& dataset, ThreadPool& pool);
  void add_error(DataErrorReport error);
  // Of slots that are always empty, features that need scaling and labels of one class.
  void warn(Log& log) const;

  // The size that a slot's table needs, over all the slots that share it.
  std::optional<uint64_t> largest_id(const SparseSlot& slot) const;

  uint64_t rows = 0;  // bad ones included
  uint64_t bad_rows = 0;
  uint64_t error_count = 0;
  std::vector<ColumnProfile> columns;
  std::vector<DataErrorReport> errors;  // the first few

 private:
  void add(const Batch& batch);

  const Schema& schema_;
};

}  // namespace rectool
