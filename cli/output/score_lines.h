#pragma once

#include "cli/output/cell_writer.h"
#include "cli/output/score_writer.h"
#include "core/data/batch.h"

namespace rectool {

// Writes scores as CSV or JSON lines.
class ScoreLines final : public ScoreWriter {
 public:
  enum class Form { kCsv, kJsonLines };

  // The first `kept` of the columns are text.
  ScoreLines(Form form, const Names& columns, size_t kept);

  std::string add(const Batch& batch, const std::vector<Scores>& scores) override;
  std::string finish(Log& log) override;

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
