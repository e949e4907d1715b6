#pragma once

#include "core/model/operators.h"
#include "core/onnx/onnx_graph.h"

namespace rectool {

// One of a graph's sequences, with every row padded at its end to one length. Its tensors are still matrices, of
// [rows * length, width], so the other operators need not know. What the padding holds is finite, and counts nowhere.
class PaddedSequence {
 public:
  using Value = OnnxGraph::Value;

  // `counts` is [rows, 1], and `length` is [1]. Both are integers.
  PaddedSequence(OnnxGraph& graph, Value counts, Value length);

  PaddedSequence extended() const;
  // Gives rows * length, as [1].
  Value all_entries() const;

  // For kExtend, call it on the shorter sequence.
  Value move(MoveRowsOp::Kind kind, const Value& x, size_t width) const;
  Value places(bool from_end, size_t longest) const;
  Value softmax(const Value& x) const;
  Value attend(const AttentionOp& op, const Value& input, size_t width) const;

 private:
  Value by_row(const Value& x, const OnnxGraph::Shape& inner) const;
  Value as_matrix(const Value& x, size_t width) const;
  Value as_factor(const Value& truths) const;
  Value minus_huge_unless(const Value& truths) const;

  OnnxGraph* g_;
  Value counts_;
  Value length_;
  Value places_;    // [length]
  Value from_end_;  // [rows, length], and negative in the padding
  Value is_real_;
};

}  // namespace rectool
