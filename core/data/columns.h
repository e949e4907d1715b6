#pragma once

#include <cstring>
#include <string>
#include <vector>

#include "core/data/record.h"
#include "core/data/schema.h"
#include "kernels/random.h"

namespace rectool {

enum class Role { kNone, kSparse, kDense, kLabel, kWeight, kTime, kKeyWeights };

// What to do with the fields of one name.
struct Column {
  std::string name;
  Role role = Role::kNone;
  size_t index = 0;            // among the schema's slots or labels of that role
  bool groups = false;         // gives the row's group
  std::optional<size_t> kept;  // its place among the columns that are passed through as text
};

// The names that a pass over data looks for.
class Columns {
 public:
  static constexpr uint32_t kNoColumn = UINT32_MAX;

  // Without `labelled`, the labels, weight and group are not looked for, and the time only for histories.
  Columns(const Schema& schema, bool labelled, const Names& kept);

  const std::vector<Column>& all() const { return columns_; }
  size_t kept() const { return kept_; }
  // Gives the column's index within `all`, or kNoColumn.
  uint32_t index_of(std::string_view name) const { return by_name_[place_of(name)].column; }
  const Column* find(std::string_view name) const {
    const uint32_t index = index_of(name);
    return index == kNoColumn ? nullptr : &columns_[index];
  }

  // Throws DataError if the file has fixed columns and one of these is not among them.
  void require_in(const Source& source) const;

 private:
  // Each value of a slot file is looked up by name. A name of up to 16 bytes is told by two words and its size, which
  // compare without a loop.
  struct Signature {
    uint64_t head = 0;
    uint64_t tail = 0;
    size_t size = 0;

    bool operator==(const Signature&) const = default;
  };

  struct Entry {
    Signature signature;
    uint32_t column = kNoColumn;
  };

  template <class Word>
  static Signature ends_of(std::string_view name) {
    Word head;
    Word tail;
    std::memcpy(&head, name.data(), sizeof head);
    std::memcpy(&tail, name.data() + name.size() - sizeof tail, sizeof tail);
    return {head, tail, name.size()};
  }

  static Signature signature_of(std::string_view name) {
    if (name.size() > 16 || name.empty()) return {hash_text(name), 0, name.size()};
    if (name.size() >= 8) return ends_of<uint64_t>(name);
    if (name.size() >= 4) return ends_of<uint32_t>(name);
    return name.size() >= 2 ? ends_of<uint16_t>(name) : ends_of<uint8_t>(name);
  }

  // Gives the place of the name's entry, or of the empty entry that the name would get.
  size_t place_of(std::string_view name) const {
    const Signature signature = signature_of(name);
    for (size_t at = (signature.head * kGolden64 + signature.tail + name.size()) * kGolden64 >> shift_;;
         at = (at + 1) & (by_name_.size() - 1)) {
      const Entry& entry = by_name_[at];
      if (entry.signature == signature && (name.size() <= 16 || columns_[entry.column].name == name)) return at;
      if (entry.column == kNoColumn) return at;
    }
  }

  Column& add(const std::string& name);

  std::vector<Column> columns_;
  std::vector<Entry> by_name_;  // open addressing, and mostly empty
  int shift_;
  size_t kept_ = 0;
};

// Gives text such as "label 'click'", "slot 'shop'".
std::string describe(const Column& column);

// The end of a message about a name that the data lacks: a likely spelling, the names found, and the next step.
std::string advice_on_absent(const Column& column, const Names& found, bool header = false);

}  // namespace rectool
