#pragma once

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

enum class Format {
  kAuto,
  kCsv,
  kTsv,
  kCriteo,
  kSlot,
  kFeasign,
  kLibsvm,
  kLibffm,
  kAliCcp,
  kMultislot,
  kJsonLines,
  kParquet
};

inline constexpr std::array<std::string_view, 12> kFormatNames{
    "auto", "csv", "tsv", "criteo", "slot", "feasign", "libsvm", "libffm", "ali_ccp", "multislot", "jsonl", "parquet"};

// Says whether the format's records are tokens with blanks between them, and not the rows of a table.
constexpr bool has_tokens(Format format) { return format >= Format::kSlot && format <= Format::kMultislot; }

// The names that a job looks for, by which a header is found and its columns are understood.
struct ExpectedNames {
  Names all;
  Names numbers;            // of them, those that must be numbers
  Names comma_lists;        // and those whose commas separate values
  bool has_header = false;  // whether `all` has the names of a first header too

  // Gives a column that differs from an expected name only in letter case that name, unless it is ambiguous. The names
  // of the first header are expected from then on.
  void adopt(Names& columns);
};

// Stands for no quote, or no escape character.
inline constexpr char kNoCharacter = '\0';

// Describes how one file of the csv or tsv format was saved.
struct Dialect {
  std::string delimiter = ",";
  char quote = '"';
  char escape = kNoCharacter;
  bool keeps_stray_quotes = false;  // whether a quote that does not enclose its whole field is plain text
  bool decimal_comma = false;
  std::vector<bool> comma_lists;  // by column: whether it has a value such as 39,10,7, so that 39,10 is no decimal
  size_t title_bytes = 0;         // above the header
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

class AddedColumns;

struct ReadOptions {
  Format format = Format::kAuto;
  std::optional<std::string> encoding;  // By default it is UTF-8.
  std::optional<std::string> delimiter;
  std::optional<char> quote;
  std::optional<char> escape;
  std::optional<char> decimal;
  size_t skip_lines = 0;
  Names columns;  // of files that do not name their own; a name may repeat
  std::optional<PipeCommand> pipe;
  std::shared_ptr<const AddedColumns> added;  // It may be null.
  ExpectedNames expected;
  std::optional<Names> wanted;  // the only columns that have to be read; by default all
  // A row of nothing but delimiters has no label, so it is no row to learn from. But it must get its score.
  bool keeps_empty_rows = false;
  std::shared_ptr<DetectedFormats> detected;  // It may be null.
};

// Gives a phrase such as "csv, with ';' between fields and decimal commas".
std::string describe(const FileFormat& format);

// Gives the extension in lower case, and without that of a compression: ".csv" for "a.CSV.gz".
std::string data_extension(const Path& path);
// Decides an open format from the file's name and its first bytes.
Format detect_format(const Path& path, std::string_view start, const ReadOptions& options);

}  // namespace rectool
