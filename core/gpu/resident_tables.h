#pragma once

#include "core/gpu/resident_index.h"
#include "core/params/store.h"
#include "core/params/table.h"

namespace rectool {

// Tables whose keys and rows are on the GPU. The rows lie in one block that is reserved at the start. The GPU finds and
// creates them by itself, and the host learns how many when it next needs to know.
class ResidentTables {
 public:
  // The keys of the last `select`, all tables back to back. The lists are on the GPU, with nulls for a key without a
  // row.
  struct Selection {
    size_t count = 0;
    float** rows = nullptr;
    IndexSlot* const* slots = nullptr;
  };

  // The backend must outlive the tables.
  ResidentTables(const Layout& layout, size_t state_size, uint64_t seed, std::optional<double> budget_bytes,
                 GpuBackend& gpu);

  // It only queues the work. It starts the GPU's next batch.
  const Selection& select(const KeySets& keys, Access access);
  const Selection& selection() const { return selection_; }
  // Waits for the last `select`, and gives how many of each table's keys it did not find. If their rows did not fit the
  // budget, this is what throws.
  const std::vector<uint64_t>& finish_select();

  size_t size(size_t table);
  RowIndex index(size_t table) const { return tables_[table].index.view(); }
  // It works as Table::drop_idle does. The memory of the dropped rows goes to the table's next new rows.
  size_t drop_idle(size_t number, uint64_t now, uint64_t idle);

  void export_rows(size_t table, const std::function<void(const RowBlock&)>& take);
  void import_rows(size_t table, const RowBlock& block);

 private:
  struct Table {
    ResidentIndex index;
    uint64_t seed = 0;
    uint32_t width = 0;
    uint32_t row_floats = 0;
    Buffer<Initializer> columns;
    size_t size = 0;
    std::vector<float*> vacant;
    Buffer<float*> vacant_on_gpu;
  };

  GpuBackend& gpu_;
  std::vector<Table> tables_;
  Buffer<float> memory_;
  size_t capacity_ = 0;  // in floats

  // For each table the keys that the last `select` did not find, and then the floats of the memory that are in use.
  Buffer<uint64_t> counts_on_gpu_;
  std::vector<uint64_t> counts_;
  std::optional<Access> unfinished_;  // of a `select` whose counts are on their way
  std::vector<uint64_t> missing_;

  std::vector<TableLookup> lookups_;
  Buffer<float*> selected_rows_;
  Buffer<IndexSlot*> selected_slots_;
  Selection selection_;
  Buffer<float> exported_;
};

}  // namespace rectool
