#pragma once

#include <string>
#include <vector>

namespace rectool {

// Aligned columns for people.
class TextTable {
 public:
  // One character per column: '<' or '>'.
  explicit TextTable(std::string alignment) : alignment_(std::move(alignment)) {}

  void add(std::vector<std::string> row) { rows_.push_back(std::move(row)); }
  const std::vector<std::vector<std::string>>& rows() const { return rows_; }
  bool aligns_left(size_t column) const { return alignment_[column] == '<'; }
  // Indented, without a final line break.
  std::string str() const;

 private:
  std::string alignment_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace rectool
