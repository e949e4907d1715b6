#include "core/scoring/frozen_parameters.h"

namespace rectool {

FrozenParameters::FrozenParameters(const FrozenModel& model, Backend& backend, ThreadPool& pool)
    : model_(model), backend_(backend), pool_(pool) {
  const std::span<const float> dense = model_.dense();
  const bool has_own_memory = backend_.free_memory().has_value();
  if (has_own_memory) {
    parameters_.dense = dense_on_device_.reserve(backend_, dense.size());
    backend_.upload(dense.data(), parameters_.dense, dense.size_bytes());
  } else {
    parameters_.dense = const_cast<float*>(dense.data());  // A forward pass only reads its weights.
  }
}

Parameters& FrozenParameters::pull(const KeySets& keys) {
  BatchRows& rows = parameters_.rows;
  row_weights_.resize(rows.measure(model_.graph()->layout, keys));
  rows.place(row_weights_.data(), row_weights_.data());  // Nothing is written to the gradients.
  parameters_.unseen.resize(keys.size());
  pool_.parallel_for(keys.size(), [&](size_t table) {
    parameters_.unseen[table] = model_.look_up(table, keys[table], rows.weights(table));
  });
  backend_.next_batch();
  auto* const staged = const_cast<float*>(backend_.stage(std::span(row_weights_)));
  rows.place(staged, staged);
  return parameters_;
}

}  // namespace rectool
