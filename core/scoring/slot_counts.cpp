#include "core/scoring/slot_counts.h"

namespace rectool {

SlotCounts::SlotCounts(const FrozenModel& model) : model_(model) {
  for (const SparseSlot& slot : model.schema().sparse) totals_.slots.push_back({slot.name, true});
  for (const DenseSlot& slot : model.schema().dense) totals_.slots.push_back({slot.name});
}

void SlotCounts::add(const Batch& batch) {
  const Schema& schema = model_.schema();
  std::vector<Slot> found(schema.sparse.size());
  std::vector<std::vector<bool>> is_unseen(schema.tables.size());
  for (size_t table = 0; table < is_unseen.size(); ++table) {
    for (const Key key : batch->keys[table]) is_unseen[table].push_back(!model_.has_key(table, key));
  }
  for (size_t slot = 0; slot < found.size(); ++slot) {
    const SlotEntries& entries = batch->sparse[slot];
    found[slot].values = entries.indices.size();
    for (const uint32_t index : entries.indices)
      found[slot].unseen += is_unseen[schema.sparse[slot].table][index] ? 1 : 0;
    for (size_t row = 0; row < batch->rows; ++row)
      found[slot].missing += entries.start(row) == entries.start(row + 1) ? 1 : 0;
  }
  for (const uint64_t missing : batch->dense_missing) found.push_back({.missing = missing});

  const std::lock_guard lock(mutex_);
  totals_.rows += batch->rows;
  totals_.bad_rows += batch->skipped();
  for (size_t slot = 0; slot < found.size(); ++slot) {
    totals_.slots[slot].missing += found[slot].missing;
    totals_.slots[slot].values += found[slot].values;
    totals_.slots[slot].unseen += found[slot].unseen;
  }
}

SlotCounts::Totals SlotCounts::totals() const {
  const std::lock_guard lock(mutex_);
  return totals_;
}

}  // namespace rectool
