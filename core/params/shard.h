#pragma once

#include "core/params/store.h"
#include "core/params/table.h"
#include "kernels/backend.h"
#include "kernels/thread_pool.h"

namespace rectool {

// A run of the dense parameters.
struct DenseRange {
  size_t first = 0;
  size_t count = 0;

  // The part of a parameter that lies in the range, counted from the range's start.
  DenseRange overlap(const DenseParameter& parameter) const;
};

// Refuses a network if that many arrays of its parameters do not fit.
void require_dense_memory(size_t parameters, size_t arrays, std::optional<double> free_on_gpu = {});

// The squared norm of the part of a gradient that is in `range` and `rows`.
double gradient_squares(Backend& backend, const Layout& layout, DenseRange range, const float* dense_gradient,
                        BatchRows& rows);

// Parameters with their optimizers: some of the dense ones, and the rows of whichever keys it is given. Rows are in
// host memory, so on a GPU's backend the layout must have no tables.
class Shard {
 public:
  // The arguments must outlive the shard.
  Shard(const Layout& layout, const Optimizers& optimizers, uint64_t seed, DenseRange range, Backend& backend,
        ThreadPool& pool);

  // The first row is the weights of the range, the others their optimizer state.
  Matrix dense() { return dense_; }
  Table& table(size_t index) { return tables_[index]; }
  // Gives how many updates have been applied.
  uint64_t step() const { return step_; }
  void set_step(uint64_t step) { step_ = step; }

  // Finds or makes the rows of `keys`, for the `apply` that follows.
  void select(const KeySets& keys, BatchRows& rows);
  // Does what `select` does, and copies the rows' weights. With a `lead`, it gives the weights that momentum will have
  // reached that many steps from now.
  void pull(const KeySets& keys, Access access, BatchRows& rows, std::vector<uint64_t>& unseen, uint64_t lead = 0);
  // The result is valid until the next call or update.
  std::span<const float> read_dense(uint64_t lead);

  // `squares` is that of the whole gradient, and is needed only for clipping.
  void apply(const Update& update, const float* dense_gradient, BatchRows& rows, double squares);

  RowBlock copy_rows(size_t table, std::span<const uint32_t> numbers);
  void export_rows(size_t table, const std::function<void(const RowBlock&)>& take);
  void import_rows(size_t table, const RowBlock& block);

 private:
  // A task's share of the selected rows: all of a table's, or some if it has many.
  struct RowRange {
    size_t table;
    size_t first;
    size_t count;
    bool whole;
  };

  template <class Then>
  void locate(const KeySets& keys, bool create, BatchRows& rows, const Then& then);
  std::span<float*> selected(size_t table, BatchRows& rows);
  std::span<float*> selected(const RowRange& part, BatchRows& rows) {
    return selected(part.table, rows).subspan(part.first, part.count);
  }
  MomentumCatchUp catch_up_after(uint64_t idle_steps) const {
    if (catch_ups_.empty()) return {};
    return idle_steps < catch_ups_.size() ? catch_ups_[idle_steps] : optimizers_.sparse.catch_up_after(idle_steps);
  }
  void update_dense(const UpdateRule& rule, double weight, const float* gradient);
  void update_rows(const UpdateRule& rule, BatchRows& rows);
  void update_idle_rows(const UpdateRule& rule, Table& table);

  const Layout& layout_;
  const Optimizers& optimizers_;
  DenseRange range_;
  Backend& backend_;
  ThreadPool& pool_;
  Buffer<float> dense_memory_;
  Matrix dense_;
  std::vector<Table> tables_;
  std::vector<float*> selected_;
  std::vector<RowRange> row_ranges_;
  std::vector<MomentumCatchUp> catch_ups_;  // by idle steps, since a power costs more than a row
  std::vector<float> lookahead_weights_;
  uint64_t step_ = 0;
};

}  // namespace rectool
