#include "core/data/batch.h"

namespace rectool {

void BatchContents::clear() {
  const auto clear_all = [](auto&... containers) { (containers.clear(), ...); };
  rows = 0;
  clear_all(positions, step_places, dense, dense_missing, is_missing, weights, groups, times, row_hashes, unmatched,
            records, problems, kept, raw_values, unknown_names, windows);
  for (std::vector<Key>& table : keys) table.clear();
  for (std::vector<float>& label : labels) label.clear();
  for (SlotEntries& slot : sparse) {
    clear_all(slot.offsets, slot.values);  // The indices are all overwritten, and keeping them saves zeroing them.
    slot.largest_id.reset();
  }
}

}  // namespace rectool
