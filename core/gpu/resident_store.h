#pragma once

#include "core/gpu/resident_tables.h"
#include "core/params/local_store.h"

namespace rectool {

// All parameters and their optimizers on the GPU. A step only queues work: the GPU itself checks and clips the
// gradient, and a later call reports one that overflowed.
class ResidentStore final : public ParameterStore {
 public:
  // The tables take `budget_bytes` of the GPU at once, or by default most of what is free.
  ResidentStore(Layout model_layout, const Optimizers& model_optimizers, uint64_t seed,
                std::optional<double> budget_bytes, GpuBackend& gpu, ThreadPool& pool);

  Parameters& pull(const KeySets& keys, Access access) override;
  void push(const Update& update) override;
  bool checks_gradients() const override { return true; }
  void drain() override;
  uint64_t drop_idle_rows(size_t table, uint64_t steps) override { return tables_.drop_idle(table, step_, steps); }

  void create_rows(const KeySets& keys, const RowFrequencies& frequencies) override;
  std::span<float* const> borrow_rows(const KeySets& keys) override;
  void commit_rows(double /*summed_rate*/) override { gpu_.next_batch(); }
  bool rows_are_stable() const override { return true; }

  std::vector<float> export_dense() override;
  uint64_t row_count(size_t table) override { return tables_.size(table); }
  void export_rows(size_t table, const std::function<void(const RowBlock&)>& take) override {
    tables_.export_rows(table, take);
  }
  void import_dense(std::span<const float> planes, uint64_t step) override;
  void import_rows(size_t table, const RowBlock& rows) override { tables_.import_rows(table, rows); }

 private:
  void require_no_overflow() const;
  std::vector<ConstMatrix> gradient_parts();
  const MomentumCatchUp* catch_ups_from(size_t row) const {
    return optimizers().sparse.has_lazy_momentum() ? catch_ups_.data() + row : nullptr;
  }
  void update_idle_rows(const UpdateRule& rule, size_t table);

  GpuBackend& gpu_;
  LocalStore dense_;
  ResidentTables tables_;
  uint64_t step_ = 0;

  Parameters parameters_;
  Buffer<float> row_values_;           // the weights of the batch, and then their gradients
  Buffer<MomentumCatchUp> catch_ups_;  // of its rows, with lazy momentum
  Buffer<float*> idle_rows_;
  std::vector<float*> borrowed_;
};

}  // namespace rectool
