#include "core/data/inference.h"

#include <cmath>
#include <map>

#include "core/base/text_table.h"
#include "core/data/columns.h"
#include "core/data/files.h"
#include "core/data/values.h"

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

struct Evidence {
  std::string name;

  uint64_t fractions = 0;
  uint64_t words = 0;
  uint64_t decimal_words = 0;
  std::string first_word;             // with its place
  std::map<size_t, uint64_t> widths;  // rows, by how many values they gave
  size_t in_this_row = 0;

  void note(std::string_view text, const Record& record) {
    ++in_this_row;
    if (is_missing_number(text)) return;
    if (const std::optional<double> number = parse_number(text)) {
      if (std::isfinite(*number) && *number != std::floor(*number)) ++fractions;
    } else {
      if (words++ == 0) first_word = fmt::format("{} at {}", quote(text), record.place());
      if (looks_like_decimal(text)) ++decimal_words;
    }
  }

  size_t usual_width() const {
    return std::ranges::max_element(widths, {}, [](const auto& entry) { return entry.second; })->first;
  }
};

class Sample {
 public:
  explicit Sample(const DataConfig& config) {
    const std::vector<Path> files = list_data_files(config.train);
    const Columns declared(config.schema, true, {});
    RecordReader reader(files, config.text);
    uint64_t rows = 0;
    while (rows < kSampleRows) {
      const auto block = reader.next();
      if (!block) break;
      if (block->first_record == 0) declared.require_in(*block->source);
      for (size_t i = 0; i < block->records.size() && rows < kSampleRows; ++i, ++rows) note(block->records[i]);
    }
    if (rows == 0) throw DataError("{}: holds no rows", shown(files.front()));
    if (columns.empty() && !first_malformed_.empty()) throw DataError("{}", first_malformed_);
  }

  std::vector<Evidence> columns;
  bool criteo = false;
  bool has_header = false;

 private:
  void note(const Record& record) {
    criteo = record.source->format == Format::kCriteo;
    has_header = record.source->parser->columns() != nullptr;
    fields_.clear();
    record.source->parser->split(record.text, fields_);
    if (!fields_.malformed.empty()) {
      if (first_malformed_.empty()) first_malformed_ = record.place() + ": " + fields_.malformed;
      return;
    }
    for (const Field& field : fields_.items) {
      // A column without a name is a data frame's index, or what follows a trailing delimiter.
      if (!field.name.empty()) evidence_for(field.name, record).note(field.text, record);
    }
    for (Evidence& column : columns) {
      if (column.in_this_row > 0) ++column.widths[std::exchange(column.in_this_row, 0)];
    }
  }

  Evidence& evidence_for(std::string_view name, const Record& record) {
    if (const auto found = places_.find(name); found != places_.end()) return columns[found->second];
    if (columns.size() == kMaxColumns) {
      throw DataError(
          "{}: more than {} different names, the limit for inferring a schema\n  name the slots under "
          "data.sparse and data.dense",
          record.place(), with_commas(kMaxColumns));
    }
    if (!is_utf8(name)) {
      throw DataError("{}: the name {} is not UTF-8\n  save the file as UTF-8", record.place(), quote(name));
    }
    places_.emplace(name, columns.size());
    return columns.emplace_back(Evidence{.name = std::string(name)});
  }

  std::map<std::string, size_t, std::less<>> places_;
  Fields fields_;
  std::string first_malformed_;
};

}  // namespace

void infer_columns(const DataConfig& config, Node& data, Log& log) {
  const Sample sample(config);
  const Columns declared(config.schema, true, {});
  const Names found = names_of(sample.columns);
  for (const std::string& name : config.ignore) {
    if (find_named(sample.columns, name)) continue;
    // A misspelt name would let the column in, and columns are often ignored because they give the label away.
    const std::string message = fmt::format("data.ignore: the data has no {}{}", quote(name), suggestion(name, found));
    if (sample.has_header) throw ConfigError("{}\n  it has {}", message, list_names(found));
    log.warn("ignored_name_absent", "{}", message);
  }

  for (const Evidence& column : sample.columns) {
    if (declared.find(column.name) != nullptr || std::ranges::count(config.ignore, column.name) > 0) continue;
    if (sample.criteo ? column.name.starts_with('I') : column.fractions > 0 && column.words == 0) {
      data.child("dense").set(column.name, Node::map({{"dim", column.usual_width()}, {"transform", "log1p"}}));
      continue;
    }
    data.child("sparse").set(column.name, Node::map());
    if (column.fractions + column.decimal_words > column.words - column.decimal_words) {
      log.warn("mixed_column",
               "{} is read as ids, not as a number, because of {}; if it is a number, write it plainly, with a decimal "
               "point",
               quote(column.name), column.first_word);
    }
  }
  data.set("infer", false);
}

std::string describe(const Schema& schema) {
  Names dense;
  for (const DenseSlot& slot : schema.dense) {
    dense.push_back(slot.name + (slot.dim > 1 ? fmt::format("[{}]", slot.dim) : "") + (slot.log1p ? " (log1p)" : ""));
  }
  constexpr size_t kShown = 100;
  TextTable table("<<");
  table.add({"label", list_names(names_of(schema.labels))});
  if (schema.weight) table.add({"weight", printable(*schema.weight)});
  if (!schema.sparse.empty()) table.add({"sparse", list_names(names_of(schema.sparse), kShown)});
  if (!dense.empty()) table.add({"dense", list_names(dense, kShown)});
  return table.str();
}

}  // namespace rectool
