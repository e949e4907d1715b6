#include "core/gpu/resident_store.h"

#include "core/params/divergence.h"

namespace rectool {

ResidentStore::ResidentStore(Layout model_layout, const Optimizers& model_optimizers, uint64_t seed,
                             std::optional<double> budget_bytes, GpuBackend& gpu, ThreadPool& pool)
    : ParameterStore(std::move(model_layout), model_optimizers),
      gpu_(gpu),
      dense_({.dense = layout().dense}, {.dense = optimizers().dense}, seed, gpu, pool),
      tables_(layout(), state_size(optimizers().sparse.kind), seed, budget_bytes, gpu) {
  const Parameters& dense = dense_.pull({}, Access::kRead);
  parameters_.dense = dense.dense;
  parameters_.dense_gradient = dense.dense_gradient;
}

Parameters& ResidentStore::pull(const KeySets& keys, Access access) {
  const ResidentTables::Selection& found = tables_.select(keys, access);
  parameters_.unseen = access == Access::kRead ? tables_.finish_select() : std::vector<uint64_t>(keys.size());
  const size_t floats = parameters_.rows.measure(layout(), keys);
  float* values = row_values_.reserve(gpu_, 2 * floats);
  parameters_.rows.place(values, values + floats);

  if (const Optimizer& sparse = optimizers().sparse; sparse.has_lazy_momentum())
    gpu_.find_catch_ups(found.slots, found.count, step_, sparse.beta1, catch_ups_.reserve(gpu_, found.count));
  parameters_.rows.for_each_width([&](size_t first, Matrix weights, Matrix /*gradients*/) {
    gpu_.read_rows(found.rows + first, catch_ups_from(first), weights);
  });
  return parameters_;
}

// Running statistics only travel as gradients. Neighbours are joined, since each part is a launch.
std::vector<ConstMatrix> ResidentStore::gradient_parts() {
  std::vector<ConstMatrix> parts{parameters_.rows.all_gradients()};
  bool joins = false;
  for (const DenseParameter& parameter : layout().dense) {
    const bool counts = parameter.role != ParameterRole::kStatistic;
    if (counts && !joins) parts.push_back(packed(parameters_.dense_gradient + parameter.offset, 1, 0));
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
  const ResidentTables::Selection& found = tables_.selection();
  parameters_.rows.for_each_width([&](size_t first, Matrix /*weights*/, Matrix gradients) {
    gpu_.update_listed_rows(rule, found.rows + first, catch_ups_from(first), gradients);
  });
  gpu_.stamp_slots(found.slots, found.count, step_, nullptr);
  for (size_t table = 0; table < layout().tables.size() && !optimizers().sparse.lazy; ++table)
    update_idle_rows(rule, table);
}

void ResidentStore::update_idle_rows(const UpdateRule& rule, size_t table) {
  const RowIndex index = tables_.index(table);
  gpu_.find_idle_rows(index, step_, idle_rows_.reserve(gpu_, index.capacity));
  const std::vector<float> zeros(layout().tables[table].width());
  gpu_.update_listed_rows(
      rule, idle_rows_.data(), nullptr,
      {.data = gpu_.stage(std::span(zeros)), .rows = index.capacity, .cols = zeros.size(), .stride = 0});
}

void ResidentStore::require_no_overflow() const {
  if (const std::optional<uint64_t> step = gpu_.overflowed_step())
    fail_on_overflow(*step, "gradient", "a run on the CPU names the lines");
}

void ResidentStore::drain() {
  gpu_.finish();
  tables_.finish_select();
  require_no_overflow();
}

// Some at a time, since what is staged stays pinned.
void ResidentStore::create_rows(const KeySets& keys, const RowFrequencies& /*frequencies*/) {
  const auto most = [&](size_t table) { return rows_per_block(layout().tables[table].width()); };
  for (const KeySets& part : cut_into_parts(keys, most)) tables_.select(part, Access::kTrain);
}

std::span<float* const> ResidentStore::borrow_rows(const KeySets& keys) {
  const ResidentTables::Selection& found = tables_.select(keys, Access::kTrain);
  tables_.finish_select();
  borrowed_.resize(found.count);
  gpu_.download(as_floats(found.rows, found.count), as_floats(borrowed_.data(), found.count).data);
  return borrowed_;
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
