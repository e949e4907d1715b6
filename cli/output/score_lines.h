#pragma once

#include "cli/output/cell_writer.h"
#include "core/data/batch.h"

namespace rectool {

// Some columns of a matrix that has a row for each of a batch's.
struct Scores {
  std::span<const float> values;
  size_t first;
  size_t width;
};

// The text that `predict` writes: a line for each record, with its kept columns and then its scores.
class ScoreLines {
 public:
  enum class Form { kCsv, kJsonLines };

  // The first `kept` of the columns are text.
  ScoreLines(Form form, const Names& columns, size_t kept);

  const std::string& header() const { return header_; }
  std::string lines(const Batch& batch, const std::vector<Scores>& scores);
  void warn(Log& log) const;

 private:
  std::string text_value(const std::string& text);
  void note_gaps(const Batch& batch);

  bool json_;
  size_t kept_;
  CellWriter cells_{','};
  std::string header_;
  Names openings_;  // what comes before each column's value

  std::string file_;
  uint64_t next_line_ = 0;
  uint64_t lines_passed_ = 0;
  std::string first_passed_;
};

}  // namespace rectool
