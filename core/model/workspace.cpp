#include "core/model/workspace.h"

#include <numeric>

#include "core/base/machine.h"

namespace rectool {

Workspace::Workspace(const Graph& graph, Backend& backend, size_t max_rows, Passes passes)
    : graph_(graph),
      backend_(backend),
      forward_only_(passes == Passes::kForwardOnly),
      plan_(plan_storage(graph, backend.prefers_bf16())),
      values_(graph.tensors.size()),
      gradients_(graph.tensors.size()),
      numbers_(graph),
      pairs_(graph),
      sequences_(graph.sequences.size()),
      max_rows_(max_rows) {
  constexpr float kOne = 1;
  backend.upload(&kOne, one_.reserve(backend, 1), sizeof kOne);
  for (const Operator& op : graph.operators) {
    const auto* pairs = std::get_if<BagPairsOp>(&op);
    if (pairs == nullptr) continue;
    for (const EmbedOp::Lookup& lookup : pairs->sums.lookups) {
      squared_factors_.resize(std::max(squared_factors_.size(), lookup.slot + 1));
      squared_factors_[lookup.slot].is_wanted = true;
    }
  }
  make_room();
}

size_t Workspace::rows_of(TensorId id, size_t batch_rows) const {
  return sequence_of(id) != nullptr ? sequence_of(id)->entries() : graph_.tensors[id].fixed_rows.value_or(batch_rows);
}

void Workspace::make_room() {
  const auto floats = [&](TensorId id) {
    const bool lies_elsewhere = graph_.tensors[id].parameter || id == graph_.dense_input || plan_[id].within;
    return lies_elsewhere ? 0 : rows_of(id, max_rows_) * stride(id);
  };
  double bytes = 0;
  for (TensorId id = 0; id < values_.size(); ++id)
    bytes += (forward_only_ ? 1.0 : 2.0) * sizeof(float) * static_cast<double>(floats(id));
  if (bytes > reserved_bytes_) {
    const std::optional<double> free = backend_.free_memory();
    require_memory(bytes, fmt::format("a batch of {}", count_of(max_rows_, "row")),
                   "lower train.batch_size, or make the layers narrower",
                   free ? std::optional(*free + reserved_bytes_) : std::nullopt);
    reserved_bytes_ = bytes;
  }
  for (TensorId id = 0; id < values_.size(); ++id) {
    values_[id].reserve(backend_, floats(id));
    if (trainable(id) && !forward_only_) gradients_[id].reserve(backend_, floats(id));
  }
}

// Rows start on cache lines, and avoid the strides at which a column falls into few cache sets.
size_t Workspace::stride(TensorId id) const {
  const size_t width = graph_.tensors[id].width;
  if (width < 16 || id == graph_.dense_input) return width;
  return round_up(width, 16) + (round_up(width, 16) % 64 == 0 ? 16 : 0);
}

Matrix Workspace::view(TensorId id, float* dense, float* own) const {
  const Tensor& tensor = graph_.tensors[id];
  const size_t rows = rows_of(id, rows_);
  if (tensor.parameter) return packed(dense + graph_.layout.dense[*tensor.parameter].offset, rows, tensor.width);
  return {own, rows, tensor.width, stride(id)};
}

Matrix Workspace::value(TensorId id) const {
  if (const std::optional<Slice>& part = plan_[id].within)
    return value(part->tensor).columns(part->column, part->width);
  return view(id, parameters_->dense, id == graph_.dense_input ? dense_input_ : values_[id].data());
}

Matrix Workspace::gradient(TensorId id) const {
  if (const std::optional<Slice>& part = plan_[id].within)
    return gradient(part->tensor).columns(part->column, part->width);
  return view(id, parameters_->dense_gradient, gradients_[id].data());
}

void Workspace::begin(const Batch& batch, Parameters& parameters, std::optional<uint64_t> dropout_seed) {
  parameters_ = &parameters;
  dropout_seed_ = dropout_seed;
  rows_ = batch->rows;
  total_weight_ = std::accumulate(batch->weights.begin(), batch->weights.end(), 0.0);
  backend_.stage_together([&] { stage(batch); });
  if (!sequences_.empty()) make_room();
}

void Workspace::stage(const Batch& batch) {
  slots_.clear();
  for (const std::span<const SlotEntries> slots : {std::span(batch->sparse), pairs_.bags()}) {
    for (const SlotEntries& slot : slots) {
      slots_.push_back({.offsets = backend_.stage(std::span(slot.offsets)),
                        .indices = backend_.stage(std::span(slot.indices)),
                        .values = backend_.stage(std::span(slot.values)),
                        .entries = slot.indices.size()});
    }
  }
  for (size_t slot = 0; slot < squared_factors_.size(); ++slot) {
    SquaredFactors& squares = squared_factors_[slot];
    if (!squares.is_wanted) continue;
    squares.host = batch->sparse[slot].values;
    for (float& factor : squares.host) factor *= factor;
    squares.staged = backend_.stage(std::span(squares.host));
  }
  labels_.clear();
  for (const std::vector<float>& labels : batch->labels) labels_.push_back(backend_.stage(std::span(labels)));
  dense_input_ = const_cast<float*>(backend_.stage(numbers_.encode(batch->dense, rows_)));
  nearest_edges_ = {.offsets = backend_.stage(numbers_.offsets()),
                    .indices = backend_.stage(numbers_.indices()),
                    .values = backend_.stage(numbers_.factors()),
                    .entries = 2 * rows_};
  weights_ = backend_.stage(std::span(batch->weights));
  const std::span<const uint32_t> positions = batch->step_places.empty() ? batch->positions : batch->step_places;
  positions_ = backend_.stage(positions);
  for (size_t i = 0; i < sequences_.size(); ++i)
    sequences_[i].build(graph_.sequences[i], batch, positions, sequences_, backend_);
}

void Workspace::begin_backward() { gradient_written_.assign(graph_.tensors.size(), false); }

Target Workspace::gradient_target(TensorId id) {
  const bool written = gradient_written_[id];
  gradient_written_[id] = true;
  return {gradient(id), written};
}

Target Workspace::gradient_target(TensorId id, size_t column, size_t width) {
  const Target whole = gradient_target(id);
  if (width == whole.matrix.cols) return whole;
  if (!whole.accumulate) backend_.zero(whole.matrix);
  return add_to(whole.matrix.columns(column, width));
}

Bag Workspace::nearest_edges(size_t quantile_column) const {
  Bag bag = nearest_edges_;
  bag.indices += quantile_column * bag.entries;
  bag.values += quantile_column * bag.entries;
  bag.table = quantile_column;
  return bag;
}

Bag Workspace::bag(size_t slot, size_t table) const {
  Bag bag = slots_[slot];
  bag.rows = parameters_->rows.weights(table);
  bag.gradients = parameters_->rows.gradients(table);
  bag.table = table;
  return bag;
}

}  // namespace rectool
