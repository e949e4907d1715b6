#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "core/data/record_reader.h"
#include "core/data/schema.h"

namespace rectool {

enum class Role { kNone, kSparse, kDense, kLabel, kWeight };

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
  // Without `labelled`, the labels, weight and group are not looked for.
  Columns(const Schema& schema, bool labelled, const Names& kept);

  const std::vector<Column>& all() const { return columns_; }
  size_t kept() const { return kept_; }
  const Column* find(std::string_view name) const;

  // Throws DataError if the file has fixed columns and one of these is not among them.
  void require_in(const Source& source) const;

 private:
  struct NameHash {
    using is_transparent = void;
    size_t operator()(std::string_view name) const { return hash_text(name); }
  };

  Column& add(const std::string& name);

  std::vector<Column> columns_;
  std::unordered_map<std::string, size_t, NameHash, std::equal_to<>> by_name_;
  size_t kept_ = 0;
};

// "label 'click'", "slot 'shop'".
std::string describe(const Column& column);

// The end of a message about a name that the data lacks: a likely spelling, the names found, and the next step.
std::string advice_on_absent(const Column& column, const Names& found, bool header = false);

}  // namespace rectool
