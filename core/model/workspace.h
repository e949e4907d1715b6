#pragma once

#include "core/data/batch.h"
#include "core/model/number_encoder.h"
#include "core/model/pair_encoder.h"
#include "core/model/sequence_index.h"
#include "core/model/tensor_storage.h"
#include "core/params/store.h"
#include "kernels/backend.h"

namespace rectool {

enum class Passes {
  kForwardAndBackward,
  kForwardOnly,  // There is no room for gradients, and the dense weights must never change.
};

// The matrices of one pass over one batch, in the backend's memory. Operators see the world through it.
class Workspace {
 public:
  // Refuses a size that does not fit in memory. The room for sequences grows with the batches.
  Workspace(const Graph& graph, Backend& backend, size_t max_rows, Passes passes);

  const KeySets& keys_of(const Batch& batch) { return pairs_.encode(batch); }
  // Stages the batch. A seed for dropout makes it a training pass.
  void begin(const Batch& batch, Parameters& parameters, std::optional<uint64_t> dropout_seed);
  // The caller zeroes the gradients of the table rows, which several workspaces may share.
  void begin_backward();

  Backend& backend() const { return backend_; }
  bool training() const { return dropout_seed_.has_value(); }
  uint64_t dropout_seed() const { return dropout_seed_.value_or(0); }
  size_t rows() const { return rows_; }
  double total_weight() const { return total_weight_; }

  Matrix value(TensorId id) const;
  Matrix gradient(TensorId id) const;
  // Gives the storage of a tensor and of its gradient. Only a linear operator's input and output can be other than
  // floats.
  Storage storage(TensorId id) const { return plan_[id].storage; }
  // Says whether `part` is stored as some columns of `whole`, and its gradient likewise.
  bool lies_within(TensorId part, TensorId whole) const {
    return plan_[part].within && plan_[part].within->tensor == whole;
  }
  bool trainable(TensorId id) const { return graph_.tensors[id].trainable; }
  bool is_constant(TensorId id) const { return forward_only_ && graph_.tensors[id].parameter; }
  // Where a consumer puts its share of a gradient: the first overwrites, and the others add.
  Target gradient_target(TensorId id);
  Target gradient_target(TensorId id, size_t column, size_t width);
  void note_gradient_written(TensorId id) { gradient_written_[id] = true; }

  const float* labels(size_t label) const { return labels_[label]; }
  const float* weights() const { return weights_; }
  // For dropout, it numbers the tensor's rows in a way that does not depend on how workers share the batch.
  const uint32_t* positions(TensorId id) const {
    return sequence_of(id) != nullptr ? sequence_of(id)->positions : positions_;
  }
  const SequenceIndex& sequence(size_t index) const { return sequences_[index]; }
  // It is null for a tensor that belongs to no sequence.
  const SequenceIndex* sequence_of(TensorId id) const {
    return graph_.tensors[id].sequence ? &sequences_[*graph_.tensors[id].sequence] : nullptr;
  }
  bool lacks_entries(TensorId id) const { return sequence_of(id) != nullptr && sequence_of(id)->is_empty(); }
  // A slot's entries, over whole rows of its table.
  Bag bag(size_t slot, size_t table) const;
  // Gives the entries of one of the graph's quantile columns, without rows.
  Bag nearest_edges(size_t quantile_column) const;
  // Gives the squares of a slot's factors, if a BagPairsOp reads it and it has any.
  const float* squared_factors(size_t slot) const { return squared_factors_[slot].staged; }
  ConstMatrix one() const { return packed(one_.data(), 1, 1); }
  // The contents last until the next call.
  Matrix scratch(size_t rows, size_t cols) { return packed(scratch_.reserve(backend_, rows * cols), rows, cols); }

 private:
  struct SquaredFactors {
    bool is_wanted = false;
    std::vector<float> host;
    const float* staged = nullptr;
  };

  void stage(const Batch& batch);
  void make_room();
  size_t rows_of(TensorId id, size_t batch_rows) const;
  Matrix view(TensorId id, float* dense, float* own) const;
  size_t stride(TensorId id) const;

  const Graph& graph_;
  Backend& backend_;
  bool forward_only_;
  std::vector<TensorStorage> plan_;
  std::vector<Buffer<float>> values_;
  std::vector<Buffer<float>> gradients_;
  std::vector<bool> gradient_written_;
  Buffer<float> one_;
  Buffer<float> scratch_;
  NumberEncoder numbers_;
  PairEncoder pairs_;
  std::vector<SequenceIndex> sequences_;
  size_t max_rows_;
  double reserved_bytes_ = 0;

  Parameters* parameters_ = nullptr;
  std::optional<uint64_t> dropout_seed_;
  size_t rows_ = 0;
  double total_weight_ = 0;
  std::vector<Bag> slots_;
  std::vector<SquaredFactors> squared_factors_;  // by slot
  Bag nearest_edges_;                            // of all the quantile columns
  std::vector<const float*> labels_;
  float* dense_input_ = nullptr;  // only read
  const float* weights_ = nullptr;
  const uint32_t* positions_ = nullptr;
};

}  // namespace rectool
