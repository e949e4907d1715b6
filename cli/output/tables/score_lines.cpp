#include "cli/output/tables/score_lines.h"

namespace rectool {

std::string ScoreLines::add(const Batch& batch, const std::vector<Scores>& scores) {
  note_gaps(batch);
  std::string text = lines_.take_header();
  size_t row = 0;
  for (size_t record = 0; record < batch->records.size(); ++record) {
    const bool scored = row < batch->rows && &batch->record_of(row) == &batch->records[record];
    const size_t start = text.size();
    size_t column = 0;
    for (size_t i = 0; i < kept_; ++i)
      text.append(lines_.opening(column++)).append(lines_.text_value(batch->kept[record * kept_ + i]));
    for (const Scores& each : scores) {
      for (size_t i = each.first; i < each.width; ++i) {
        text += lines_.opening(column++);
        if (scored) fmt::format_to(std::back_inserter(text), "{:.9g}", each.values[row * each.width + i]);
        if (!scored && lines_.is_json()) text += "null";
      }
    }
    // Most readers drop a blank line, which would shift every later score to the wrong row.
    if (text.size() == start) text += "\"\"";
    text += lines_.ending();
    row += scored ? 1 : 0;
  }
  return text;
}

// Where a row needs no delimiter, nothing tells one without values from a blank line.
void ScoreLines::note_gaps(const Batch& batch) {
  for (const Record& record : batch->records) {
    const Source& source = *record.source;
    const Names* columns = source.parser->columns();
    const bool has_no_blank_rows = source.format == Format::kJsonLines || source.format == Format::kParquet;
    if (has_no_blank_rows || (columns != nullptr && columns->size() > 1)) continue;
    if (source.name != file_) {
      file_ = source.name;
      next_line_ = record.line;
    }
    if (record.line > next_line_ && lines_passed_ == 0) first_passed_ = fmt::format("{}:{}", file_, next_line_);
    lines_passed_ += record.line - std::min(next_line_, record.line);
    next_line_ = record.line + 1 + std::ranges::count(record.text, '\n');
  }
}

std::string ScoreLines::finish(Log& log) {
  lines_.warn_of_marks(log);
  if (lines_passed_ == 0) return "";
  log.warn(
      "blank_lines",
      "{} among the rows had nothing to score, the first at {}; if each was a row without values, the later scores "
      "have moved up, so join them by a column with --keep",
      count_of(lines_passed_, "line"), first_passed_);
  return "";
}

}  // namespace rectool
