#include "core/data/infer/column_sample.h"

#include <cmath>

#include "core/base/error.h"
#include "core/data/files/listing.h"
#include "core/data/reading/first_rows.h"
#include "core/data/values/labels.h"

namespace rectool {
namespace {

constexpr uint64_t kSampleRows = 10'000;
constexpr size_t kMaxColumns = 10'000;

// "1,5", "1,234.5", "$12.50", "3.5 kg": a number to a person, but not an address or a version.
bool looks_like_decimal(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789";
  constexpr size_t kLongestUnit = 4;
  const size_t first = text.find_first_of(kDigits);
  if (first == std::string_view::npos) return false;
  const std::string_view digits = text.substr(first, text.find_last_of(kDigits) + 1 - first);
  const auto commas = std::ranges::count(digits, ',');
  return text.size() - digits.size() <= kLongestUnit &&
         digits.find_first_not_of("0123456789.,' ") == std::string_view::npos &&
         (commas > 0 || std::ranges::count(digits, '.') == 1);
}

void note_value(ColumnSample& column, std::string_view text, const Record& record) {
  if (is_missing_number(text)) return;
  ++column.values;
  if (parse_canonical(text)) {
    ++column.ids;
  } else if (const std::optional<double> number = parse_number(text)) {
    if (std::isfinite(*number) && *number != std::floor(*number)) ++column.fractions;
  } else {
    if (column.words++ == 0) column.first_word = fmt::format("{} at {}", quote(text), record.place());
    if (looks_like_decimal(text)) ++column.decimal_words;
  }
}

class Sampler {
 public:
  void note(const Record& record, const Fields& fields) {
    sample.format = record.source->format;
    sample.has_header = record.source->parser->columns() != nullptr;

    if (!fields.malformed.empty()) {
      if (first_malformed.empty()) first_malformed = record.place() + ": " + fields.malformed;
      return;
    }
    for (const Field& field : fields.items) {
      // A column without a name is a data frame's index, or what follows a trailing delimiter.
      if (field.name.empty()) continue;
      const size_t place = place_of(field.name, record);
      note_value(sample.columns[place], field.text, record);
      ++in_this_row_[place];
    }
    for (size_t place = 0; place < in_this_row_.size(); ++place) {
      if (in_this_row_[place] > 0) ++sample.columns[place].widths[std::exchange(in_this_row_[place], 0)];
    }
  }

  DataSample sample;
  std::string first_malformed;

 private:
  size_t place_of(std::string_view name, const Record& record) {
    if (const auto found = places_.find(name); found != places_.end()) return found->second;
    if (places_.size() == kMaxColumns) {
      throw DataError(
          "{}: more than {} different names, the limit for inferring a schema\n  name the slots under data.sparse and "
          "data.dense, or check data.format",
          record.place(), with_commas(kMaxColumns));
    }
    if (!is_utf8(name))
      throw DataError("{}: the name {} is not UTF-8\n  save the file as UTF-8", record.place(), quote(name));
    sample.columns.push_back({std::string(name)});
    in_this_row_.push_back(0);
    return places_.emplace(name, places_.size()).first->second;
  }

  std::map<std::string, size_t, std::less<>> places_;
  std::vector<size_t> in_this_row_;
};

}  // namespace

size_t ColumnSample::usual_width() const {
  return std::ranges::max_element(widths, {}, [](const auto& entry) { return entry.second; })->first;
}

DataSample sample_columns(const std::vector<Path>& patterns, const ReadOptions& options, const Columns& required) {
  const DataFiles files = list_data_files(patterns);
  Sampler sampler;
  uint64_t rows = 0;
  visit_first_rows(files, options, required, [&](const Record& record, const Fields& fields) {
    sampler.note(record, fields);
    return ++rows < kSampleRows;
  });
  if (rows == 0) throw DataError("{}: holds no rows", shown(files.front()));
  if (sampler.sample.columns.empty() && !sampler.first_malformed.empty())
    throw DataError("{}", sampler.first_malformed);
  return std::move(sampler.sample);
}

}  // namespace rectool
