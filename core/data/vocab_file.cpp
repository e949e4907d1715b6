#include "core/data/vocab_file.h"

#include "core/base/error.h"
#include "core/data/files/listing.h"
#include "core/data/reading/record_reader.h"
#include "core/data/text/delimited_parser.h"

namespace rectool {
namespace {

std::vector<Key> read_vocabulary(const DataFile& file) {
  std::vector<Key> keys;
  RecordReader reader({file}, {.format = Format::kSlot});  // whose records are plain lines
  while (const auto block = reader.next()) {
    for (const Record& record : block->records) {
      const std::string_view value = trim(record.text);
      keys.push_back(key_of(value));
      // A spreadsheet quotes a value that has a comma in it, and so does the data, where the quotes are dropped.
      Fields cells;
      if (value.starts_with('"')) split_cells(value, ',', cells);
      if (cells.items.size() == 1 && cells.malformed.empty()) keys.push_back(key_of(cells.items.front().text));
    }
  }
  if (keys.empty()) throw DataError("{}: the vocabulary is empty\n  give one value per line", shown(file));
  std::ranges::sort(keys);
  keys.erase(std::unique(keys.begin(), keys.end()), keys.end());
  return keys;
}

}  // namespace

void load_vocabularies(Schema& schema) {
  for (SparseSlot& slot : schema.sparse) {
    if (slot.vocab_file) slot.vocab = read_vocabulary(only_file(*slot.vocab_file));
  }
}

}  // namespace rectool
