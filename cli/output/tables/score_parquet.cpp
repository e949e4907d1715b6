#include "cli/output/tables/score_parquet.h"

#include <charconv>

#include "core/base/error.h"
#include "core/data/arrow/arrow_rows.h"

namespace rectool {
namespace {

bool has_whole_numbers(const Source& source, const std::string& name) {
  if (!source.columns) return false;
  const std::vector<ArrowColumn>& columns = source.columns->layout().columns;
  const std::optional<size_t> found = find_named(columns, name);
  if (!found) return false;
  const ArrowType& type = columns[*found].type;
  return type.kind == ArrowType::Kind::kSigned || (type.kind == ArrowType::Kind::kUnsigned && type.width < 8);
}

}  // namespace

ParquetEncoder::Column ScoreParquet::kept_column(const Batch& batch, size_t column) const {
  ParquetEncoder::Values<std::string> texts;
  ParquetEncoder::Values<int64_t> numbers;
  for (size_t record = 0; record < batch->records.size(); ++record) {
    const std::string& text = batch->kept[record * kept_.size() + column];
    int64_t number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    const bool fits = is_whole_[column] ? error == std::errc() && end == text.data() + text.size() : is_utf8(text);
    if (!fits && !text.empty()) {
      throw DataError("{}: {} of {} is not {}, so the Parquet column cannot hold it\n  write CSV",
                      batch->records[record].place(), quote(text), quote(kept_[column]),
                      is_whole_[column] ? "a whole number, as in the first file" : "UTF-8");
    }
    if (is_whole_[column]) {
      numbers.push_back(text.empty() ? std::nullopt : std::optional(number));
    } else {
      texts.push_back(text.empty() ? std::nullopt : std::optional(text));
    }
  }
  return is_whole_[column] ? ParquetEncoder::Column(std::move(numbers)) : ParquetEncoder::Column(std::move(texts));
}

std::string ScoreParquet::add(const Batch& batch, const std::vector<Scores>& scores) {
  if (batch->records.empty()) return "";
  std::vector<ParquetEncoder::Column> columns;
  for (const std::string& name : kept_) {
    if (is_whole_.size() < kept_.size()) is_whole_.push_back(has_whole_numbers(*batch->records.front().source, name));
    columns.push_back(kept_column(batch, columns.size()));
  }
  for (const Scores& each : scores) {
    for (size_t i = each.first; i < each.width; ++i) {
      ParquetEncoder::Values<float> values(batch->records.size());
      for (size_t row = 0; row < batch->rows; ++row) values[batch->positions[row]] = each.values[row * each.width + i];
      columns.emplace_back(std::move(values));
    }
  }
  return encoder_->add(columns);
}

}  // namespace rectool
