#include "core/gpu/resident_store.h"

namespace rectool {

ResidentStore::ResidentStore(Layout model_layout, const Optimizers& model_optimizers, uint64_t seed,
                             std::optional<double> budget_bytes, GpuBackend& gpu, ThreadPool& pool)
    : ParameterStore(std::move(model_layout), model_optimizers),
      gpu_(gpu),
      pool_(pool),
      dense_({.dense = layout().dense}, {.dense = optimizers().dense}, seed, gpu, pool),
      tables_(layout(), state_size(optimizers().sparse.kind), seed, budget_bytes, gpu, pool) {
  const Parameters& dense = dense_.pull({}, Access::kRead);
  lent_.dense = dense.dense;
  lent_.dense_gradient = dense.dense_gradient;
}

Parameters& ResidentStore::pull(const KeySets& keys, Access access) {
  gpu_.next_batch();
  const ResidentTables::Selection& found = tables_.select(keys, access);
  lent_.unseen = found.unseen;
  const size_t floats = lent_.rows.measure(layout(), keys);
  float* values = row_values_.reserve(gpu_, 2 * floats);
  lent_.rows.place(values, values + floats);

  coasts_.resize(optimizers().sparse.coasts() ? found.rows.size() : 0);
  pool_.parallel_for(coasts_.empty() ? 0 : keys.size(), [&](size_t table) {
    for (size_t i = found.starts[table]; i < found.starts[table + 1]; ++i)
      coasts_[i] = found.rows[i] == nullptr ? Coast() : optimizers().sparse.coast(step_ - found.headers[i]->step);
  });
  gpu_.stage_together([&] {
    staged_rows_ = gpu_.stage(std::span(found.rows));
    staged_coasts_ = gpu_.stage(std::span(coasts_));
  });
  lent_.rows.for_each_width([&](size_t first, Matrix weights, Matrix /*gradients*/) {
    gpu_.read_rows(staged_rows_ + first, staged_coasts_from(first), weights);
  });
  return lent_;
}

// Running statistics only travel as gradients. Neighbours are joined, since each part is a launch.
std::vector<ConstMatrix> ResidentStore::gradient_parts() {
  std::vector<ConstMatrix> parts{lent_.rows.all_gradients()};
  bool joins = false;
  for (const DenseParameter& parameter : layout().dense) {
    const bool counts = parameter.role != ParameterRole::kStatistic;
    if (counts && !joins) parts.push_back(packed(lent_.dense_gradient + parameter.offset, 1, 0));
    if (counts) parts.back().cols += parameter.size();
    joins = counts;
  }
  return parts;
}

void ResidentStore::push(const Update& update) {
  require_no_overflow();
  if (update.weight == 0) return;
  gpu_.guard_updates(gradient_parts(), optimizers().clip_norm, ++step_);
  dense_.push(update);

  const UpdateRule rule = optimizers().sparse.rule(step_, update.rate_factor, 1 / update.weight);
  lent_.rows.for_each_width([&](size_t first, Matrix /*weights*/, Matrix gradients) {
    gpu_.update_staged_rows(rule, staged_rows_ + first, staged_coasts_from(first), gradients);
  });
  tables_.stamp(step_);
  for (size_t table = 0; table < layout().tables.size() && !optimizers().sparse.lazy; ++table)
    update_idle_rows(rule, table);
}

void ResidentStore::update_idle_rows(const UpdateRule& rule, size_t table) {
  const std::vector<float*> idle = tables_.idle_rows(table, step_);
  const std::vector<float> zeros(layout().tables[table].width());
  gpu_.update_rows(rule, idle,
                   {.data = gpu_.stage(std::span(zeros)), .rows = idle.size(), .cols = zeros.size(), .stride = 0});
}

void ResidentStore::require_no_overflow() const {
  if (const std::optional<uint64_t> step = gpu_.overflowed_step()) {
    throw DivergenceError(
        "training diverged at step {}: the gradient is not finite, and that step is not saved\n  give large dense "
        "features "
        "`transform: log1p`, or lower train.optimizer.lr; a run on the CPU names the lines",
        *step);
  }
}

void ResidentStore::drain() {
  gpu_.finish();
  require_no_overflow();
}

// Some at a time, since what is staged stays pinned.
void ResidentStore::create_rows(const KeySets& keys) {
  const auto most = [&](size_t table) { return rows_per_block(layout().tables[table].width()); };
  for (const KeySets& part : cut_into_parts(keys, most)) borrow(part);
}

std::span<float* const> ResidentStore::borrow(const KeySets& keys) {
  gpu_.next_batch();
  return tables_.select(keys, Access::kTrain).rows;
}

std::vector<float> ResidentStore::export_dense() {
  drain();
  return dense_.export_dense();
}

void ResidentStore::import_dense(std::span<const float> planes, uint64_t step) {
  dense_.import_dense(planes, step);
  step_ = step;
}

}  // namespace rectool
