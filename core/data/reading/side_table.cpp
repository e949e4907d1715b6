#include "core/data/reading/side_table.h"

#include "core/base/error.h"
#include "core/data/files/listing.h"
#include "core/data/reading/first_rows.h"

namespace rectool {
namespace {

constexpr size_t kMaxSideColumns = 10'000;

}  // namespace

SideTable::SideTable(const Join& join, SpellingRules spelling)
    : spelling_(std::move(spelling)), files_(list_data_files(join.files)) {
  const Columns required({}, false, {join.column});
  visit_first_rows(files_, join.reading, required, [&](const Record& record, const Fields& fields) {
    add_row(join.column, record, fields);
    return true;
  });
  if (rows_.size() == 0) throw DataError("{}: no row has a value for {}", shown(files_.front()), quote(join.column));
}

void SideTable::add_row(const std::string& key_column, const Record& record, const Fields& fields) {
  if (!fields.malformed.empty()) throw DataError("{}: {}", record.place(), fields.malformed);
  if (sources_.empty() || sources_.back().name != record.source->name)
    sources_.push_back({record.source->name, record.source->format});
  Row row{.first_cell = cells_.size(), .file = static_cast<uint32_t>(sources_.size() - 1), .line = record.line};
  for (const Field& field : fields.items) {
    if (!is_utf8(field.text)) {
      throw DataError(
          "{}: {} is not UTF-8\n  give the file's encoding, as in data.join: {{{}: {{file: ..., encoding: latin1}}}}",
          record.place(), quote(field.text), printable(key_column));
    }
    hash_ = hash_text(field.text, hash_text(field.name, hash_));
    if (field.name.empty() || field.name == key_column) continue;
    const Field::Form form = field.form == Field::Form::kCell ? Field::Form::kAdded : field.form;
    cells_.push_back({texts_.size(), static_cast<uint32_t>(field.text.size()), number_of(field.name, record), form});
    texts_ += field.text;
    ++row.cells;
  }

  const Field* key = fields.find(key_column);
  std::string scratch;
  const std::string_view canonical = key != nullptr ? *spelling_.canonical(key->text, false, scratch) : "";
  if (canonical.empty()) return;
  if (const Row* earlier = rows_.find(key_of(canonical))) {
    throw DataError("{}: {} {} is also at {}\n  a side file must have one row for each value", record.place(),
                    printable(key_column), quote(key->text), sources_[earlier->file].place(earlier->line));
  }
  rows_[key_of(canonical)] = row;
  ids_.emplace_back(key->text);
}

uint16_t SideTable::number_of(std::string_view column, const Record& record) {
  if (const auto found = column_numbers_.find(column); found != column_numbers_.end()) return found->second;
  if (columns_.size() == kMaxSideColumns)
    throw DataError("{}: a side file may have up to {}", record.place(), count_of(kMaxSideColumns, "column"));
  columns_.emplace_back(column);
  return column_numbers_[columns_.back()] = columns_.size() - 1;
}

std::optional<std::span<const SideTable::Cell>> SideTable::find(std::string_view key) const {
  std::string scratch;
  const std::string_view canonical = spelling_.canonical(key, false, scratch).value_or(key);
  if (canonical.empty()) return std::span<const Cell>();
  const Row* row = rows_.find(key_of(canonical));
  if (row == nullptr) return std::nullopt;
  return std::span(cells_).subspan(row->first_cell, row->cells);
}

}  // namespace rectool
