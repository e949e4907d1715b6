#pragma once

#include <algorithm>
#include <forward_list>
#include <string>
#include <vector>

#include "core/base/text.h"

namespace rectool {

struct Record;

inline constexpr size_t kMaxRowValues = 1'000'000;

struct Field {
  enum class Form : uint8_t {
    kCell,    // It is as the record has it. A missing value is empty.
    kAdded,   // It comes from the file's folder, a side file or a time.
    kItem,    // It is one item of a list in JSON or Parquet, and is not cut any further.
    kNested,  // It is a list of lists or of objects, which no slot can take.
  };

  std::string_view name;
  std::string_view text;
  Form form = Form::kCell;
};

// One record, cut up but not yet interpreted. The views last as long as the record, its parser and this object.
struct Fields {
  std::vector<Field> items;
  std::forward_list<std::string> rewritten;  // storage for text that does not appear verbatim in the record
  std::string malformed;                     // If the record could not be split, this says why.
  std::vector<uint32_t> marks;               // the parser's scratch space
  uint32_t unmatched = 0;                    // a bit for each join whose side file lacks the record's value

  // Past the limit on values, it returns false and marks the record as malformed.
  bool add(std::string_view name, std::string_view text, Field::Form form = Field::Form::kCell) {
    if (items.size() == kMaxRowValues) [[unlikely]] {
      malformed = too_many_values();
      return false;
    }
    Field& field = items.emplace_back();  // in place: a copy of one just written would stall
    field.name = name;
    field.text = text;
    field.form = form;
    return true;
  }
  // Copies a text into `rewritten`.
  std::string_view keep(std::string_view text) { return rewritten.emplace_front(text); }
  // Gives the first field of that name, or null.
  const Field* find(std::string_view name) const {
    const auto found = std::ranges::find(items, name, &Field::name);
    return found == items.end() ? nullptr : &*found;
  }
  void clear() {
    unmatched = 0;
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

  virtual void split(const Record& record, Fields& fields) const = 0;
  // Gives a text from which `split` makes the same fields, also for a record that was not read from text.
  virtual std::string text_of(const Record& record) const;
  // The names that every record has, or null if each record has its own.
  virtual const Names* columns() const { return nullptr; }
  // Lists the columns of side files that it does not add, since the file has its own of those names.
  virtual Names shadowed() const { return {}; }
  // Says whether a vector's numbers are each a field.
  virtual bool repeats_names() const { return true; }
  // Says whether the fields are just the record's name:value tokens, so that its end can be split without its start.
  virtual bool splits_slot_tokens() const { return false; }
};

}  // namespace rectool
