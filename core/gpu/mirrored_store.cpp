#include "core/gpu/mirrored_store.h"

#include <numeric>

namespace rectool {

MirroredStore::MirroredStore(Layout model_layout, const Optimizers& model_optimizers, uint64_t seed,
                             std::unique_ptr<ParameterStore> other, Collective& group, GpuBackend& gpu,
                             ThreadPool& pool)
    : ParameterStore(std::move(model_layout), model_optimizers), other_(std::move(other)), group_(group), gpu_(gpu) {
  if (other_->layout().dense.size() == layout().dense.size()) {
    parameters_.dense_gradient = dense_gradient_.reserve(gpu, layout().dense_size());
    return;
  }
  const Parameters& dense =
      dense_.emplace(Layout{.dense = layout().dense}, optimizers(), seed, gpu, pool).pull({}, Access::kRead);
  parameters_.dense = dense.dense;
  parameters_.dense_gradient = dense.dense_gradient;
}

Parameters& MirroredStore::pull(const KeySets& keys, Access access) {
  gpu_.next_batch();
  theirs_ = &other_->pull(keys, access);
  // A model only reads its weights.
  const auto copy_of = [&](std::span<const float> weights) { return const_cast<float*>(gpu_.stage(weights)); };
  if (!dense_) parameters_.dense = copy_of({theirs_->dense, layout().dense_size()});
  const size_t floats = parameters_.rows.measure(layout(), keys);
  parameters_.rows.place(copy_of(theirs_->rows.all_weights()), row_values_.reserve(gpu_, floats));
  parameters_.unseen = theirs_->unseen;
  return parameters_;
}

void MirroredStore::push(const Update& update) {
  gpu_.start_download(parameters_.rows.all_gradients(), theirs_->rows.all_gradients().data);
  if (!dense_)
    gpu_.start_download(packed(parameters_.dense_gradient, 1, layout().dense_size()), theirs_->dense_gradient);
  gpu_.finish_downloads();
  other_->push(update);
  if (!dense_) return;
  // Meeting first also means that the sum's deadline does not run while a worker is merely slow.
  const std::vector<double> weights = group_.gather_values(update.weight);
  group_.sum(parameters_.dense_gradient, layout().dense_size());
  dense_->push({update.rate_factor, std::accumulate(weights.begin(), weights.end(), 0.0)});
}

std::span<float* const> MirroredStore::borrow_rows(const KeySets& keys) {
  gpu_.next_batch();
  borrowed_.clear();
  packed_rows_.clear();
  auto row = other_->borrow_rows(keys).begin();
  for (size_t table = 0; table < keys.size(); ++table) {
    for (size_t i = 0; i < keys[table].size(); ++i) {
      const std::span<float> weights = borrowed_.emplace_back(*row++, layout().tables[table].width());
      packed_rows_.insert(packed_rows_.end(), weights.begin(), weights.end());
    }
  }
  float* copy = row_values_.reserve(gpu_, packed_rows_.size());
  gpu_.upload(packed_rows_.data(), copy, packed_rows_.size() * sizeof(float));
  copies_.clear();
  for (const std::span<float> weights : borrowed_) copies_.push_back(std::exchange(copy, copy + weights.size()));
  return copies_;
}

void MirroredStore::commit_rows(double summed_rate) {
  gpu_.download(packed(row_values_.data(), 1, packed_rows_.size()), packed_rows_.data());
  const float* changed = packed_rows_.data();
  for (const std::span<float> weights : borrowed_)
    std::copy_n(std::exchange(changed, changed + weights.size()), weights.size(), weights.begin());
  other_->commit_rows(summed_rate);
}

void MirroredStore::import_dense(std::span<const float> planes, uint64_t step) {
  imported_step_ = step;
  if (dense_) dense_->import_dense(planes, step);
  other_->import_dense(dense_ ? std::span<const float>() : planes, step);
}

void MirroredStore::share_imported() {
  other_->share_imported();
  if (!dense_ || group_.size() == 1) return;
  const std::string bytes = group_.broadcast(ByteWriter().put(imported_step_).put_array(dense_->export_dense()).take());
  ByteReader reader(bytes);
  const auto step = reader.get<uint64_t>();
  dense_->import_dense(reader.get_array<std::vector<float>>(), step);
}

}  // namespace rectool
