#include "core/data/vocab_file.h"

#include "core/base/error.h"
#include "core/data/files/listing.h"
#include "core/data/reading/record_reader.h"
#include "core/data/text/delimited_parser.h"

namespace rectool {
namespace {

std::vector<Key> read_vocabulary(const DataFile& file, const SparseSlot& slot, const SpellingRules& spelling) {
  std::vector<Key> keys;
  std::string scratch;
  const auto add = [&](std::string_view value) {
    keys.push_back(key_of(spelling.canonical(value, slot.is_boolean, scratch).value_or(value)));
  };
  RecordReader reader({file}, {.format = Format::kSlot});  // whose records are plain lines
  while (const auto block = reader.next()) {
    for (const Record& record : block->records) {
      const std::string_view value = trim(record.text);
      add(value);
      // A spreadsheet quotes a value that has a comma in it, and so does the data, where the quotes are dropped.
      Fields cells;
      if (value.starts_with('"')) split_cells(value, Dialect(), cells);
      if (cells.items.size() == 1 && cells.malformed.empty()) add(cells.items.front().text);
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
    if (slot.vocab_file) slot.vocab = read_vocabulary(only_file(*slot.vocab_file), slot, schema.spelling);
  }
}

}  // namespace rectool
