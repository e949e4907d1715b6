#include "core/params/local_store.h"

namespace rectool {

LocalStore::LocalStore(Layout model_layout, const Optimizers& model_optimizers, uint64_t seed, Backend& backend,
                       ThreadPool& pool)
    : ParameterStore(std::move(model_layout), model_optimizers),
      backend_(backend),
      shard_(layout(), optimizers(), seed, {0, layout().dense_size()}, backend, pool) {
  parameters_.dense = shard_.dense().data;
  parameters_.dense_gradient = dense_gradient_.reserve(backend, layout().dense_size());
}

Parameters& LocalStore::pull(const KeySets& keys, Access access) {
  parameters_.rows.reshape(layout(), keys);
  shard_.pull(keys, access, parameters_.rows, parameters_.unseen);
  return parameters_;
}

void LocalStore::push(const Update& update) {
  if (update.weight == 0) return;
  const double squares = optimizers().clip_norm ? gradient_squares(backend_, layout(), {0, layout().dense_size()},
                                                                   parameters_.dense_gradient, parameters_.rows)
                                                : 0;
  shard_.apply(update, parameters_.dense_gradient, parameters_.rows, squares);
}

std::span<float* const> LocalStore::borrow_rows(const KeySets& keys) {
  borrowed_.clear();
  for (size_t table = 0; table < keys.size(); ++table) {
    borrowed_.resize(borrowed_.size() + keys[table].size());
    shard_.table(table).locate(keys[table], true, std::span(borrowed_).last(keys[table].size()));
  }
  return borrowed_;
}

std::vector<float> LocalStore::export_dense() {
  std::vector<float> planes(shard_.dense().rows * shard_.dense().cols);
  backend_.download(shard_.dense(), planes.data());
  return planes;
}

void LocalStore::import_dense(std::span<const float> planes, uint64_t step) {
  const Matrix dense = shard_.dense();
  for (size_t plane = 0; plane < dense.rows; ++plane) {
    backend_.upload(planes.data() + plane * dense.cols, dense.row(plane), dense.cols * sizeof(float));
  }
  shard_.set_step(step);
}

}  // namespace rectool
