#pragma once

#include "core/params/shard.h"

namespace rectool {

// All parameters in this process. A pull gets the dense weights themselves, and copies of the rows.
class LocalStore : public ParameterStore {
 public:
  LocalStore(Layout model_layout, const Optimizers& model_optimizers, uint64_t seed, Backend& backend,
             ThreadPool& pool);

  Parameters& pull(const KeySets& keys, Access access) override;
  void push(const Update& update) override;
  uint64_t drop_idle_rows(size_t table, uint64_t steps) override {
    return shard_.table(table).drop_idle(shard_.step(), steps);
  }

  std::span<float* const> borrow_rows(const KeySets& keys) override;
  bool rows_are_stable() const override { return true; }

  std::vector<float> export_dense() override;
  uint64_t row_count(size_t table) override { return shard_.table(table).size(); }
  void export_rows(size_t table, const std::function<void(const RowBlock&)>& take) override {
    shard_.export_rows(table, take);
  }
  void import_dense(std::span<const float> planes, uint64_t step) override;
  void import_rows(size_t table, const RowBlock& rows) override { shard_.import_rows(table, rows); }

 protected:
  Shard& shard() { return shard_; }

 private:
  Backend& backend_;
  Shard shard_;
  Buffer<float> dense_gradient_;
  Parameters parameters_;
  std::vector<float*> borrowed_;
};

}  // namespace rectool
