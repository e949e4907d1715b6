#pragma once

#include "cli/output/tables/score_writer.h"
#include "cli/output/tables/table_lines.h"
#include "core/data/batch.h"

namespace rectool {

// Writes scores as CSV or JSON lines.
class ScoreLines final : public ScoreWriter {
 public:
  // The first `kept` of the columns are text.
  ScoreLines(TableForm form, const Names& columns, size_t kept) : lines_(form, columns), kept_(kept) {}

  std::string add(const Batch& batch, const std::vector<Scores>& scores) override;
  std::string finish(Log& log) override;

 private:
  void note_gaps(const Batch& batch);

  TableLines lines_;
  size_t kept_;

  std::string file_;
  uint64_t next_line_ = 0;
  uint64_t lines_passed_ = 0;
  std::string first_passed_;
};

}  // namespace rectool
