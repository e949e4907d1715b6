// The index from a table's keys to its rows, a thread for each key. Searching and inserting are separate launches, so
// no thread ever compares its key with a slot that another is writing.
#include "kernels/cuda/device/launch.cuh"
#include "kernels/cuda/kernels.h"

namespace rectool::cuda {
namespace {

// The tables of a RowLookup, staged.
struct Tables {
  const TableLookup* all;
  size_t count;

  // The last one that starts at or before that key, which passes over those without keys.
  __device__ size_t owner_of(size_t key_number) const {
    size_t low = 0;
    for (size_t high = count; high - low > 1;) {
      const size_t middle = (low + high) / 2;
      (all[middle].first <= key_number ? low : high) = middle;
    }
    return low;
  }
};

__device__ IndexSlot* find(const RowIndex& index, uint64_t key) {
  for (size_t at = index.home(key); index.slots[at].row != nullptr; at = index.after(at)) {
    if (index.slots[at].key == key) return &index.slots[at];
  }
  return nullptr;
}

__device__ IndexSlot* insert(const RowIndex& index, const IndexSlot& slot) {
  size_t at = index.home(slot.key);
  while (!set_if_null(&index.slots[at].row, slot.row)) at = index.after(at);
  index.slots[at].key = slot.key;
  index.slots[at].step = slot.step;
  return &index.slots[at];
}

// Gives each key without a row a place, which is only in `op.rows` so far.
void search(Context& context, const RowLookup& op, Tables tables) {
  for_each_index(context, "search_keys", op.count, [=] __device__(size_t i) {
    const size_t number = tables.owner_of(i);
    const TableLookup& table = tables.all[number];
    IndexSlot* const slot = find(table.index, table.keys[i - table.first]);
    op.slots[i] = slot;
    op.rows[i] = slot != nullptr ? slot->row : nullptr;
    if (slot != nullptr) return;
    const uint64_t nth = fetch_add(&op.missing[number], 1);
    if (!op.create) return;
    if (nth < table.vacant_count) {
      op.rows[i] = table.vacant[table.vacant_count - 1 - nth];
    } else if (const uint64_t start = fetch_add(op.used, table.floats); start + table.floats <= op.capacity) {
      op.rows[i] = op.memory + start;
    }
  });
}

// A warp for each key, since it fills the row too.
void create(Context& context, const RowLookup& op, Tables tables) {
  for_each_warp(context, "create_rows", op.count, [=] __device__(size_t i, const Warp& warp) {
    float* const row = op.rows[i];
    if (op.slots[i] != nullptr || row == nullptr) return;
    const TableLookup& table = tables.all[tables.owner_of(i)];
    const uint64_t key = table.keys[i - table.first];
    warp.each([&](unsigned lane) {
      for (size_t c = lane; c < table.floats; c += kWarpLanes) {
        Random random(substream(table.seed, key));
        random.skip(c);
        row[c] = c < table.width ? table.columns[c].draw(random) : 0;
      }
    });
    warp.each([&](unsigned lane) {
      if (lane == 0) op.slots[i] = insert(table.index, {key, 0, row});
    });
  });
}

}  // namespace

void look_up(Context& context, const RowLookup& op) {
  const Tables tables{context.stage(op.tables), op.tables.size()};
  RowLookup for_kernels = op;
  for_kernels.tables = {};
  search(context, for_kernels, tables);
  if (op.create) create(context, for_kernels, tables);
}

void insert_slots(Context& context, const IndexSlot* slots, size_t count, RowIndex index) {
  for_each_index(context, "insert_slots", count, [=] __device__(size_t i) {
    if (slots[i].row != nullptr) insert(index, slots[i]);
  });
}

void stamp_slots(Context& context, IndexSlot* const* slots, size_t count, uint64_t step, const uint64_t* steps) {
  for_each_index(context, "stamp_slots", count, [=] __device__(size_t i) {
    if (slots[i] != nullptr) slots[i]->step = steps != nullptr ? steps[i] : step;
  });
}

void find_catch_ups(Context& context, IndexSlot* const* slots, size_t count, uint64_t step, double momentum,
                    MomentumCatchUp* catch_ups) {
  for_each_index(context, "find_coasts", count, [=] __device__(size_t i) {
    catch_ups[i] = slots[i] != nullptr ? MomentumCatchUp::after(step - slots[i]->step, momentum) : MomentumCatchUp();
  });
}

void find_idle_rows(Context& context, RowIndex index, uint64_t step, float** rows) {
  for_each_index(context, "find_idle_rows", index.capacity,
                 [=] __device__(size_t i) { rows[i] = index.slots[i].step != step ? index.slots[i].row : nullptr; });
}

}  // namespace rectool::cuda
