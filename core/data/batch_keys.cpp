#include "core/data/batch_keys.h"

#include "core/data/key_numbering.h"

namespace rectool {
namespace {

// A refused key's entries stay, as the first key's with a factor of 0. So they count in a mean, as they will when the
// key is unseen in serving.
void filter_keys(const KeyFilter& filter, const Schema& schema, size_t table, std::span<const size_t> slots,
                 BatchContents& batch) {
  std::vector<Key>& keys = batch.keys[table];
  const std::vector<bool> admitted = filter.admits(table, keys);
  std::vector<uint32_t> numbers(keys.size());
  uint32_t count = 0;
  for (size_t i = 0; i < keys.size(); ++i) {
    if (!admitted[i]) continue;
    numbers[i] = count;
    keys[count] = keys[i];
    ++count;
  }
  if (count == keys.size()) return;
  keys.resize(count);
  // A sequence's entries must keep their places, so they need some key to stand on.
  if (count == 0 && std::ranges::any_of(slots, [&](size_t slot) { return schema.sparse[slot].sequence.has_value(); }))
    keys = {missing_key()};
  for (const size_t slot : slots) {
    SlotEntries& entries = batch.sparse[slot];
    if (keys.empty()) entries = {.offsets = std::vector<uint32_t>(batch.rows + 1)};
    entries.values.resize(entries.indices.size(), 1);
    for (size_t entry = 0; entry < entries.indices.size(); ++entry) {
      if (!admitted[entries.indices[entry]]) entries.values[entry] = 0;
      entries.indices[entry] = numbers[entries.indices[entry]];
    }
  }
}

}  // namespace

void index_keys(const RowSpec& spec, const std::vector<std::vector<Key>>& by_slot, const KeySets& earlier,
                BatchContents& batch) {
  const Schema& schema = spec.schema;
  std::vector<std::vector<size_t>> slots_of(schema.tables.size());
  for (size_t slot = 0; slot < by_slot.size(); ++slot) slots_of[schema.sparse[slot].table].push_back(slot);
  batch.keys.resize(schema.tables.size());
  thread_local KeyNumbering numbering;
  for (size_t table = 0; table < slots_of.size(); ++table) {
    numbering.restart();
    if (!earlier.empty()) {
      std::vector<uint32_t> unchanged(earlier[table].size());
      numbering.number(earlier[table], unchanged);
    }
    for (const size_t slot : slots_of[table]) {
      batch.sparse[slot].indices.resize(by_slot[slot].size());
      numbering.number(by_slot[slot], batch.sparse[slot].indices);
    }
    batch.keys[table].assign(numbering.keys().begin(), numbering.keys().end());
    if (spec.filter) filter_keys(*spec.filter, schema, table, slots_of[table], batch);
  }
}

}  // namespace rectool
