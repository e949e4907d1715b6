#include "core/data/infer/column_sample.h"

#include <cmath>
#include <map>

#include "core/base/error.h"
#include "core/data/values/labels.h"

namespace rectool {
namespace {

constexpr size_t kMaxColumns = 10'000;
constexpr size_t kMaxSampledValues = 1'000'000;

class ColumnSampler {
 public:
  explicit ColumnSampler(const Schema& schema) : schema_(schema) {}

  // Returns the number of values.
  size_t add(const Record& record, const Source& file) {
    if (file.name != last_file_) add_file(file, record);
    record.split(fields_);
    if (!fields_.malformed.empty()) {
      if (first_malformed_.empty()) first_malformed_ = record.place() + ": " + fields_.malformed;
      return 0;
    }
    // A column without a name is a data frame's index, or what follows a trailing delimiter.
    std::erase_if(fields_.items, [](const Field& field) { return field.name.empty(); });
    std::vector<size_t> places;
    for (const Field& field : fields_.items) places.push_back(place_of(field.name, record));
    for (const size_t place : places) ++in_this_row_[place];
    for (size_t i = 0; i < places.size(); ++i)
      add_field(sample_.columns[places[i]], fields_.items[i], in_this_row_[places[i]] > 1);
    for (const size_t place : places) in_this_row_[place] = 0;

    sample_.labels.push_back(first_label().value_or(NAN));
    sample_.rows.push_back(record);
    return fields_.items.size();
  }

  DataSample finish() {
    if (sample_.rows.empty()) throw DataError("{}", first_malformed_);
    return std::move(sample_);
  }

 private:
  std::optional<double> first_label() const {
    const Field* given = schema_.labels.empty() ? nullptr : fields_.find(schema_.labels.front().name);
    return given != nullptr ? parse_label(schema_.labels.front(), kAnyLabelStyle, given->text) : std::nullopt;
  }

  void add_file(const Source& source, const Record& record) {
    last_file_ = source.name;
    sample_.format = source.format;
    sample_.has_header = source.parser->columns() != nullptr;
    if (!sample_.has_header) return;
    for (const std::string& name : *source.parser->columns()) {
      if (name.empty()) continue;
      ColumnSample& column = sample_.columns[place_of(name, record)];
      if (const auto found = source.unreadable.find(name); found != source.unreadable.end())
        column.unsupported = found->second;
    }
  }

  void add_field(ColumnSample& column, const Field& field, bool is_repeated) const {
    column.has_items = column.has_items || field.form == Field::Form::kItem;
    column.is_added = column.is_added || field.form == Field::Form::kAdded;
    if (field.form == Field::Form::kNested) column.unsupported = "list of lists or of objects";
    if (is_repeated || !schema_.spelling.is_missing_number(field.text))
      column.values.push_back({std::string(field.text), static_cast<uint32_t>(sample_.rows.size())});
  }

  size_t place_of(std::string_view name, const Record& record) {
    if (const auto found = places_.find(name); found != places_.end()) return found->second;
    if (places_.size() == kMaxColumns) {
      throw DataError(
          "{}: more than {} different names, the limit for inferring a schema\n  name the slots under data.sparse and "
          "data.dense, or check data.format",
          record.place(), with_commas(kMaxColumns));
    }
    if (!is_utf8(name)) {
      throw DataError("{}: the name {} is not UTF-8\n  name the file's encoding with data.encoding, such as latin1",
                      record.source->place(sample_.has_header ? record.source->header_line : record.line), quote(name));
    }
    sample_.columns.push_back({std::string(name)});
    in_this_row_.push_back(0);
    return places_.emplace(name, places_.size()).first->second;
  }

  const Schema& schema_;
  DataSample sample_;
  Fields fields_;
  std::map<std::string, size_t, std::less<>> places_;
  std::vector<size_t> in_this_row_;  // by column: how many values it has
  std::string last_file_;
  std::string first_malformed_;
};

}  // namespace

DataSample sample_columns(const SpreadSample& records, const Schema& schema) {
  if (records.runs.empty()) throw DataError("{}: holds no rows", records.first_file);
  ColumnSampler sampler(schema);
  size_t values = 0;
  for (size_t run = 0; run < records.runs.size(); ++run) {
    // Of wide rows, each run gives only its first few.
    const size_t allowed = kMaxSampledValues * (run + 1) / records.runs.size();
    for (const Record& record : records.runs[run].records) {
      if (values >= allowed) break;
      values += sampler.add(record, *records.runs[run].source);
    }
  }
  return sampler.finish();
}

}  // namespace rectool
