#pragma once

#include "core/params/local_store.h"
#include "core/train/collective.h"
#include "kernels/gpu.h"

namespace rectool {

// For a model on the GPU whose tables are elsewhere: in the host's memory, or on servers. Each batch's rows are copied
// up, and their gradients down. If the other store has no dense parameters, every worker keeps them on its GPU, and the
// group sums their gradient; otherwise they travel as the rows do.
class MirroredStore final : public ParameterStore {
 public:
  MirroredStore(Layout model_layout, const Optimizers& model_optimizers, uint64_t seed,
                std::unique_ptr<ParameterStore> other, Collective& group, GpuBackend& gpu, ThreadPool& pool);

  Parameters& pull(const KeySets& keys, Access access) override;
  void push(const Update& update) override;
  void drain() override { other_->drain(); }
  uint64_t drop_idle_rows(size_t table, uint64_t steps) override { return other_->drop_idle_rows(table, steps); }

  void create_rows(const KeySets& keys, const RowFrequencies& frequencies) override {
    other_->create_rows(keys, frequencies);
  }
  std::span<float* const> borrow_rows(const KeySets& keys) override;
  void commit_rows(double summed_rate) override;

  std::vector<float> export_dense() override { return dense_ ? dense_->export_dense() : other_->export_dense(); }
  uint64_t row_count(size_t table) override { return other_->row_count(table); }
  void export_rows(size_t table, const std::function<void(const RowBlock&)>& take) override {
    other_->export_rows(table, take);
  }
  void import_dense(std::span<const float> planes, uint64_t step) override;
  void import_rows(size_t table, const RowBlock& rows) override { other_->import_rows(table, rows); }
  void share_imported() override;
  PartServers* part_servers() override { return other_->part_servers(); }

 private:
  std::unique_ptr<ParameterStore> other_;
  Collective& group_;
  GpuBackend& gpu_;
  std::optional<LocalStore> dense_;
  uint64_t imported_step_ = 0;

  Parameters* theirs_ = nullptr;
  Parameters parameters_;
  Buffer<float> dense_gradient_;
  Buffer<float> row_values_;  // a pull's gradients, or the borrowed rows

  std::vector<std::span<float>> borrowed_;
  std::vector<float> packed_rows_;
  std::vector<float*> copies_;
};

}  // namespace rectool
