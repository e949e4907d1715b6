#include "cli/output/tables/cell_writer.h"

namespace rectool {

std::string CellWriter::cell(std::string_view text) {
  if (looks_like_formula(text) && marked_++ == 0) first_marked_ = text;
  return csv_cell(text, delimiter_);
}

void CellWriter::warn_of_marks(std::string_view remedy, Log& log) const {
  if (marked_ == 0) return;
  log.warn("formula_guarded",
           "{} got a leading ' so that a spreadsheet does not run them, the first being {}; they will not join as they "
           "are, but {}",
           count_of(marked_, "value"), quote(first_marked_), remedy);
}

}  // namespace rectool
