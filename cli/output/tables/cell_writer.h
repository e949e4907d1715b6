#pragma once

#include "core/base/log.h"
#include "core/base/text.h"

namespace rectool {

// Makes the cells of a CSV or TSV file, and keeps track of the text that it has had to mark for spreadsheets.
class CellWriter {
 public:
  explicit CellWriter(char delimiter) : delimiter_(delimiter) {}

  std::string cell(std::string_view text);
  // `remedy` says how to get the text as it is.
  void warn_of_marks(std::string_view remedy, Log& log) const;

 private:
  char delimiter_;
  uint64_t marked_ = 0;
  std::string first_marked_;
};

}  // namespace rectool
