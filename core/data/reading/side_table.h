#pragma once

#include <span>

#include "core/data/key_map.h"
#include "core/data/reading/parser.h"
#include "core/data/record.h"
#include "core/data/schema.h"
#include "core/data/text/format.h"

namespace rectool {

// One entry of `data.join`.
struct Join {
  std::string column;  // It has this name in the rows and in the side file.
  std::vector<Path> files;
  ReadOptions reading;
};

// A side file, whole in memory, by the values of its join column. Any number of threads may read it.
class SideTable {
 public:
  struct Cell {
    uint64_t start;
    uint32_t size;
    uint16_t column;
    Field::Form form;
  };

  // Reads the files. A bad row and a repeated key are DataErrors.
  SideTable(const Join& join, SpellingRules spelling);

  const DataFiles& files() const { return files_; }
  // These are its columns other than the key.
  const Names& columns() const { return columns_; }
  // Gives the values of the join column, as the file has them.
  const Names& ids() const { return ids_; }
  // Gives a hash of all its rows.
  uint64_t hash() const { return hash_; }
  // Gives the cells of the row with that key. There are none for a missing key, and nothing for one without a row.
  std::optional<std::span<const Cell>> find(std::string_view key) const;
  std::string_view text_of(const Cell& cell) const { return std::string_view(texts_).substr(cell.start, cell.size); }

 private:
  struct Row {
    uint64_t first_cell = 0;
    uint32_t cells = 0;
    uint32_t file = 0;
    uint64_t line = 0;
  };

  void add_row(const std::string& key_column, const Record& record, const Fields& fields);
  uint16_t number_of(std::string_view column, const Record& record);

  SpellingRules spelling_;
  DataFiles files_;
  std::vector<Source> sources_;  // They have only what a message needs.
  Names columns_;
  Names ids_;
  std::map<std::string, uint16_t, std::less<>> column_numbers_;
  KeyMap<Row> rows_;
  std::vector<Cell> cells_;
  std::string texts_;
  uint64_t hash_ = 0;
};

}  // namespace rectool
