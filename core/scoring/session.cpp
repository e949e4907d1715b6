#include "core/scoring/session.h"

#include "core/base/error.h"

namespace rectool {

Session::Session(std::shared_ptr<const FrozenModel> model, const SessionOptions& options)
    : model_(std::move(model)),
      max_rows_(options.max_rows),
      pool_(options.threads),
      backend_(options.open_backend(pool_)),
      network_(model_->graph(), *backend_, max_rows_, Passes::kForwardOnly),
      spec_(model_->schema(), false, {}) {
  const std::span<const float> dense = model_->dense();
  const bool has_own_memory = backend_->free_memory().has_value();
  if (has_own_memory) {
    parameters_.dense = dense_on_device_.reserve(*backend_, dense.size());
    backend_->upload(dense.data(), parameters_.dense, dense.size_bytes());
  } else {
    parameters_.dense = const_cast<float*>(dense.data());  // A forward pass only reads its weights.
  }
}

RowWriter& Session::start_batch(size_t rows) {
  Recycler<BatchContents>::Handle contents = batches_.take();
  for (size_t row = 0; row < rows; ++row) contents->records.push_back({.source = &source_, .line = row + 1});
  return writer_.emplace(spec_, std::move(contents), keys_);
}

void Session::look_up_rows(const KeySets& keys) {
  BatchRows& rows = parameters_.rows;
  row_weights_.resize(rows.measure(model_->graph()->layout, keys));
  rows.place(row_weights_.data(), row_weights_.data());  // Nothing is written to the gradients.
  parameters_.unseen.resize(keys.size());
  pool_.parallel_for(keys.size(), [&](size_t table) {
    parameters_.unseen[table] = model_->look_up(table, keys[table], rows.weights(table));
  });
  backend_->next_batch();
  auto* const staged = const_cast<float*>(backend_->stage(std::span(row_weights_)));
  rows.place(staged, staged);
}

const Outputs& Session::score(const Batch& batch) {
  if (batch->rows > max_rows_)
    throw DataError("a batch of {} is over this session's limit of {}", count_of(batch->rows, "row"), max_rows_);
  look_up_rows(network_.keys_of(batch));
  return network_.predict(batch, parameters_, model_->schema());
}

}  // namespace rectool
