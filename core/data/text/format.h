#pragma once

#include <forward_list>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/text.h"
#include "core/data/files/byte_source.h"

namespace rectool {

inline constexpr size_t kMaxRowValues = 1'000'000;

enum class Format { kAuto, kCsv, kTsv, kCriteo, kSlot, kFeasign, kLibsvm, kLibffm, kMultislot };

inline constexpr std::array<std::string_view, 9> kFormatNames{"auto",    "csv",    "tsv",    "criteo",   "slot",
                                                              "feasign", "libsvm", "libffm", "multislot"};

// The names that a job looks for, by which a header is found and its columns are understood.
struct ExpectedNames {
  Names all;
  Names numbers;      // of them, those that must be numbers
  Names comma_lists;  // and those whose commas separate values
};

// Describes how one file of the csv or tsv format was saved.
struct Dialect {
  char delimiter = ',';
  bool decimal_comma = false;
  size_t title_bytes = 0;  // above the header
};

struct FileFormat {
  Format format = Format::kAuto;
  std::optional<Dialect> dialect;  // Only csv and tsv have one.
};

// Remembers each file's format, so that it is detected once in a run and not in every pass. Any thread may call it.
class DetectedFormats {
 public:
  FileFormat find_or(const Path& file, const std::function<FileFormat()>& detect);

 private:
  std::mutex mutex_;
  std::map<Path, FileFormat> formats_;
};

struct ReadOptions {
  Format format = Format::kAuto;
  std::optional<char> delimiter;
  std::optional<char> decimal;
  size_t skip_lines = 0;
  Names columns;  // of files that do not name their own; a name may repeat
  std::optional<PipeCommand> pipe;
  ExpectedNames expected;
  // A row of nothing but delimiters has no label, so it is no row to learn from. But it must get its score.
  bool keeps_empty_rows = false;
  std::shared_ptr<DetectedFormats> detected;  // It may be null.
};

struct Field {
  std::string_view name;
  std::string_view text;
};

// One record, cut up but not yet interpreted. The views last as long as the record, its parser and this object.
struct Fields {
  std::vector<Field> items;
  std::forward_list<std::string> rewritten;  // storage for text that does not appear verbatim in the record
  std::string malformed;                     // If the record could not be split, this says why.
  std::vector<uint32_t> marks;               // the parser's scratch space

  // Past the limit on values, it returns false and marks the record as malformed.
  bool add(std::string_view name, std::string_view text) {
    if (items.size() == kMaxRowValues) [[unlikely]] {
      malformed = too_many_values();
      return false;
    }
    Field& field = items.emplace_back();  // in place: a copy of one just written would stall
    field.name = name;
    field.text = text;
    return true;
  }
  void clear() {
    items.clear();
    rewritten.clear();
    malformed.clear();
  }
  static std::string too_many_values() {
    return "the row has more than the limit of " + count_of(kMaxRowValues, "value");
  }
};

// The syntax of one file. A parser gives no meaning to fields, so training, inference and `predict --keep` all read
// the same ones. Any number of threads may call it.
class Parser {
 public:
  Parser() = default;
  Parser(const Parser&) = delete;
  Parser& operator=(const Parser&) = delete;
  virtual ~Parser() = default;

  virtual void split(std::string_view record, Fields& fields) const = 0;
  // The names that every record has, or null if each record has its own.
  virtual const Names* columns() const { return nullptr; }
  // Says whether a vector's numbers are each a field.
  virtual bool repeats_names() const { return true; }
};

// Gives a phrase such as "csv, with ';' between fields and decimal commas".
std::string describe(const FileFormat& format);

// Decides an open format from the file's name and its first bytes.
Format detect_format(const Path& path, std::string_view start, const ReadOptions& options);

}  // namespace rectool
