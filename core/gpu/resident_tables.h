#pragma once

#include "core/params/store.h"
#include "core/params/table.h"
#include "kernels/gpu.h"
#include "kernels/thread_pool.h"

namespace rectool {

// Tables whose rows are on the GPU, in one block that is reserved at the start. Their keys stay on the host: there each
// has a Table, in which a row holds only the address of the real one.
class ResidentTables {
 public:
  // The rows of some keys, all tables back to back.
  struct Selection {
    std::vector<float*> rows;  // on the GPU; null for a key that has none
    std::vector<Table::Header*> headers;
    std::vector<size_t> starts;    // of each table's rows, and then their number
    std::vector<uint64_t> unseen;  // by table
  };

  // The arguments must outlive the tables.
  ResidentTables(const Layout& layout, size_t state_size, uint64_t seed, std::optional<double> budget_bytes,
                 GpuBackend& gpu, ThreadPool& pool);

  size_t size(size_t table) const { return directories_[table].size(); }

  const Selection& select(const KeySets& keys, Access access);
  // Notes that the selected rows were touched at `step`.
  void stamp(uint64_t step);
  std::vector<float*> idle_rows(size_t table, uint64_t step) const;
  // As Table::drop_idle. Their places go to the table's next new rows.
  size_t drop_idle(size_t table, uint64_t now, uint64_t idle);

  void export_rows(size_t table, const std::function<void(const RowBlock&)>& take);
  void import_rows(size_t table, const RowBlock& block);

 private:
  size_t row_floats(size_t table) const { return layout_.tables[table].width() * (1 + state_size_); }
  float* claim(size_t floats);
  void select_in(size_t table, std::span<const Key> keys, Access access);
  void place_new_rows(size_t table, size_t first);

  const Layout& layout_;
  size_t state_size_;
  GpuBackend& gpu_;
  ThreadPool& pool_;
  std::vector<Table> directories_;
  std::vector<RowInitializer> initializers_;
  // These are by table.
  std::vector<Buffer<Initializer>> column_initializers_;  // on the GPU
  std::vector<std::vector<float*>> vacant_;
  std::vector<std::vector<NewRow>> new_rows_;  // of the last selection

  Buffer<float> memory_;
  size_t capacity_ = 0;  // in floats
  std::atomic<size_t> used_ = 0;

  Selection selection_;
  std::vector<NewRow> all_new_rows_;
  Buffer<float> exported_;
};

}  // namespace rectool
