#pragma once

#include "core/base/bytes.h"
#include "core/data/key_map.h"
#include "core/data/reading/parser.h"

namespace rectool {

// Gives the key of an id as a user has written it. A missing value has none.
std::optional<Key> key_of_id(std::string_view id, const SpellingRules& spelling);

// The users or the items of a log, numbered in order of arrival. Each has its id as the data first wrote it, and what
// the side files say of it.
class Entities {
 public:
  size_t size() const { return ids_.size(); }
  const std::string& id(uint32_t number) const { return ids_[number]; }
  Key key(uint32_t number) const { return numbers_.entries()[number].key; }
  const Names& ids() const { return ids_; }
  std::optional<uint32_t> find(Key key) const;
  // Gives the number of that key, which is new or not.
  uint32_t add(Key key, std::string_view id);

  // These are the names of all the fields of the descriptions.
  const Names& columns() const { return columns_; }
  bool is_described(uint32_t number) const { return number < descriptions_.size() && !descriptions_[number].empty(); }
  // Replaces its description.
  void describe(uint32_t number, std::span<const Field> fields);
  // The fields that it adds are valid until this object changes.
  void add_description(uint32_t number, Fields& fields) const;
  // Gives one column of a description. The items of a list have spaces between them.
  std::string text_of(uint32_t number, std::string_view column) const;

  void write(ByteWriter& out) const;
  static Entities read(ByteReader& in);

 private:
  KeyMap<uint32_t> numbers_;
  Names ids_;
  Names columns_;
  Names descriptions_;  // packed; the list may end early
};

}  // namespace rectool
