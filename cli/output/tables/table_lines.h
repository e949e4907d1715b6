#pragma once

#include "cli/output/tables/cell_writer.h"

namespace rectool {

enum class TableForm { kCsv, kJsonLines, kParquet };

// Gives the form that the name of an --output asks for.
TableForm table_form_of(const std::optional<std::string>& output);

// The punctuation of a table in CSV or JSON lines.
class TableLines {
 public:
  TableLines(TableForm form, const Names& columns);

  bool is_json() const { return is_json_; }
  // Only the first call gives it.
  std::string take_header() { return std::exchange(header_, {}); }
  // Gives what comes before that column's value.
  const std::string& opening(size_t column) const { return openings_[column]; }
  std::string_view ending() const { return is_json_ ? "}\n" : "\n"; }
  std::string text_value(const std::string& text);
  void warn_of_marks(Log& log) const { cells_.warn_of_marks("an --output that ends in .jsonl has them exactly", log); }

 private:
  bool is_json_;
  CellWriter cells_{','};
  std::string header_;
  Names openings_;
};

}  // namespace rectool
