#pragma once

#include <span>

#include "core/data/schema.h"
#include "core/model/graph.h"

namespace rectool {

// Appends operators to a graph. Each method takes the name of what it makes, and returns the new tensor. Callers have
// checked that the shapes fit.
class GraphBuilder {
 public:
  using Term = CombineOp::Term;

  struct Embedding {
    size_t dim = 0;
    bool mean = false;
    bool sum_slots = false;  // one vector for all the slots, not one each
    Initializer initializer;
    std::optional<size_t> sequence;  // With the slots' sequence, each entry keeps its own vector.
  };

  explicit GraphBuilder(const Schema& schema);

  Graph& graph() { return graph_; }
  Tensor tensor(TensorId id) const { return graph_.tensors[id]; }
  size_t width(TensorId id) const { return graph_.tensors[id].width; }
  Slice whole(TensorId id) const { return {id, 0, width(id)}; }

  TensorId parameter(const std::string& name, size_t rows, size_t cols, ParameterRole role,
                     Initializer initializer = {});

  TensorId dense(const std::string& name, std::span<const size_t> slots);
  TensorId embed(const std::string& name, std::span<const size_t> slots, const Embedding& embedding);
  // The slots must have edges. `mean` does not apply.
  TensorId embed_numbers(const std::string& name, std::span<const size_t> slots, const Embedding& embedding);
  // Sums a vector for each pair of the slots' values. Only `dim` and `initializer` apply.
  TensorId embed_pairs(const std::string& name, std::span<const size_t> slots, const Embedding& embedding);
  TensorId bag_pairs(const std::string& name, EmbedOp bags);
  TensorId linear(const std::string& name, TensorId input, size_t units, bool bias, bool relu = false,
                  std::optional<Initializer> initializer = {});
  TensorId combine(const std::string& name, std::vector<Term> terms, size_t field_dim);
  // A single input is returned as it is.
  TensorId concat(const std::string& name, std::span<const TensorId> inputs);
  TensorId rescale(const std::string& name, TensorId input, double scale, double shift);
  // Unlike `rescale`, it always makes a new tensor.
  TensorId scaled_copy(const std::string& name, TensorId input, double scale);
  // Gives each row the length 1. A row of zeros stays as it is.
  TensorId unit_length(const std::string& name, TensorId input);
  TensorId activate(const std::string& name, TensorId input, Activation function);
  TensorId dropout(const std::string& name, TensorId input, double rate, bool whole_fields = false);
  TensorId batch_norm(const std::string& name, TensorId input);
  TensorId interact(const std::string& name, TensorId input, bool summed);
  TensorId layer_norm(const std::string& name, TensorId input);
  // Each of the result's fields has one block from each of the input's.
  TensorId transpose(const std::string& name, TensorId input, size_t block);

  // Gives the sequence's place among the graph's, where it is new or not.
  size_t find_sequence(const Sequence& sequence);
  TensorId move_rows(const std::string& name, TensorId input, MoveRowsOp::Kind kind, size_t sequence);
  TensorId split_fields(const std::string& name, TensorId input);
  // The input's sequence must be one of fields.
  TensorId flatten(const std::string& name, TensorId input);
  TensorId positions(const std::string& name, size_t sequence, size_t dim, bool from_end, Initializer initializer);
  TensorId segment_softmax(const std::string& name, TensorId input);
  // It sets the operator's sequence and output.
  TensorId attention(const std::string& name, AttentionOp op);

  // With several `members`, each learns by itself, and the label's prediction is made from their mean.
  // One that is listed several times counts that often.
  TensorId head(const std::string& name, std::span<const TensorId> members, size_t label, LossKind loss, double weight);

 private:
  TensorId add(Tensor tensor);
  // The new tensor has the same rows as `input`.
  TensorId add_beside(TensorId input, Tensor tensor);
  TensorId shaped_like(const std::string& name, TensorId input);
  HeadOutputs add_head(const std::string& name, TensorId input, HeadOp op);
  size_t claim_segment(const std::string& name, size_t slot, const Embedding& embedding);

  template <class Op>
  TensorId append(Op op) {
    const TensorId output = op.output;
    graph_.operators.emplace_back(std::move(op));
    return output;
  }

  const Schema& schema_;
  Graph graph_;
  std::vector<size_t> quantile_columns_;      // by dense slot: its place among the graph's, if it has edges
  std::vector<std::vector<size_t>> claimed_;  // by slot: the columns of the segments that it uses
};

}  // namespace rectool
