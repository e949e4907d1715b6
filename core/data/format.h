#pragma once

#include <forward_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/file.h"
#include "core/base/text.h"

namespace rectool {

enum class Format { kAuto, kCsv, kTsv, kCriteo, kSlot };

struct TextOptions {
  Format format = Format::kAuto;
  std::optional<char> delimiter;
};

struct Field {
  std::string_view name;
  std::string_view text;
};

// One record, cut up but not yet interpreted. The views last as long as the record, its parser and this object.
struct Fields {
  std::vector<Field> items;
  std::forward_list<std::string> unquoted;  // storage for text that does not appear verbatim in the record
  std::string malformed;                    // why the record could not be cut up, if so

  void clear() {
    items.clear();
    unquoted.clear();
    malformed.clear();
  }
};

// The syntax of one file. A parser knows nothing of the schema, so training, inference and `predict --keep` all read
// the same fields. Any number of threads may call it.
class Parser {
 public:
  Parser() = default;
  Parser(const Parser&) = delete;
  Parser& operator=(const Parser&) = delete;
  virtual ~Parser() = default;

  virtual void split(std::string_view record, Fields& fields) const = 0;
  // The names that every record has, or null if each record names its own fields.
  virtual const Names* columns() const { return nullptr; }
};

// Decides an open format from the file's name and its first bytes.
Format detect_format(const Path& path, std::string_view start, const TextOptions& options);

}  // namespace rectool
