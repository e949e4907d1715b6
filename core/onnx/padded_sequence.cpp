#include "core/onnx/padded_sequence.h"

namespace rectool {

PaddedSequence::PaddedSequence(OnnxGraph& graph, Value counts, Value length)
    : g_(&graph),
      counts_(std::move(counts)),
      length_(std::move(length)),
      places_(graph.node("Range", {graph.integer(0), graph.node("Squeeze", {length_}), graph.integer(1)})),
      from_end_(graph.node("Sub", {graph.node("Sub", {counts_, graph.integer(1)}), places_})),
      is_real_(graph.node("Less", {places_, counts_})) {}

PaddedSequence PaddedSequence::extended() const {
  return {*g_, g_->node("Add", {counts_, g_->integer(1)}), g_->node("Add", {length_, g_->integer(1)})};
}

OnnxGraph::Value PaddedSequence::all_entries() const {
  return g_->node("Unsqueeze", {g_->node("Size", {is_real_}), g_->integers({0})});
}

OnnxGraph::Value PaddedSequence::by_row(const Value& x, const OnnxGraph::Shape& inner) const {
  return g_->node("Reshape",
                  {x, g_->node("Concat", {g_->integers({-1}), length_, g_->integers(inner)}, {{"axis", 0}})});
}

OnnxGraph::Value PaddedSequence::as_matrix(const Value& x, size_t width) const {
  return g_->node("Reshape", {x, g_->integers({-1, static_cast<int64_t>(width)})});
}

// It turns [rows, length] into zeros and ones of [rows, length, 1].
OnnxGraph::Value PaddedSequence::as_factor(const Value& truths) const {
  return g_->node("Unsqueeze", {g_->node("Cast", {truths}, {{"to", OnnxGraph::kFloat}}), g_->integers({2})});
}

// With minus infinity, the softmax of a row without entries would be NaN.
OnnxGraph::Value PaddedSequence::minus_huge_unless(const Value& truths) const {
  return g_->node("Where", {truths, g_->scalar(0), g_->scalar(-1e30F)});
}

OnnxGraph::Value PaddedSequence::move(MoveRowsOp::Kind kind, const Value& x, size_t width) const {
  using enum MoveRowsOp::Kind;
  OnnxGraph& g = *g_;
  const Value chosen =
      as_factor(kind == kLast || kind == kToLast ? g.node("Equal", {from_end_, g.integer(0)}) : is_real_);
  if (kind == kRepeat || kind == kToLast)
    return as_matrix(g.node("Mul", {g.node("Unsqueeze", {x, g.integers({1})}), chosen}), width);

  const Value entries = g.node("Mul", {by_row(x, {static_cast<int64_t>(width)}), chosen});
  if (kind == kExtend) return as_matrix(g.node("Pad", {entries, g.integers({0, 0, 0, 0, 1, 0})}), width);
  Value sum = g.node("ReduceSum", {entries, g.integers({1})}, {{"keepdims", 0}});
  if (kind != kMean) return sum;
  return g.node("Div", {sum, g.node("Max", {g.node("Cast", {counts_}, {{"to", OnnxGraph::kFloat}}), g.scalar(1)})});
}

OnnxGraph::Value PaddedSequence::places(bool from_end, size_t longest) const {
  OnnxGraph& g = *g_;
  const Value wanted = g.node("Where", {is_real_, from_end ? from_end_ : places_, g.integer(0)});
  return g.node("Reshape", {g.node("Min", {wanted, g.integer(static_cast<int64_t>(longest) - 1)}), g.integers({-1})});
}

OnnxGraph::Value PaddedSequence::softmax(const Value& x) const {
  const Value scores = g_->node("Flatten", {by_row(x, {1})});
  return as_matrix(g_->node("Softmax", {g_->node("Add", {scores, minus_huge_unless(is_real_)})}), 1);
}

OnnxGraph::Value PaddedSequence::attend(const AttentionOp& op, const Value& input, size_t width) const {
  OnnxGraph& g = *g_;
  const Value parts = by_row(input, {3, static_cast<int64_t>(op.heads), static_cast<int64_t>(width / op.heads)});
  const auto part = [&](Attention::Part which, const OnnxGraph::Shape& axes) {
    return g.transpose(g.node("Gather", {parts, g.integer(static_cast<int64_t>(which))}, {{"axis", 2}}), axes);
  };
  Value is_seen = g.node("Unsqueeze", {is_real_, g.integers({1, 2})});
  if (op.causal)
    is_seen =
        g.node("And", {is_seen, g.node("LessOrEqual", {places_, g.node("Unsqueeze", {places_, g.integers({1})})})});
  const Value products =
      g.node("MatMul", {part(Attention::kQueries, {0, 2, 1, 3}), part(Attention::kKeys, {0, 2, 3, 1})});
  const Value weights =
      g.node("Softmax", {g.node("Add", {g.node("Mul", {products, g.scalar(op.scale)}), minus_huge_unless(is_seen)})});
  return as_matrix(g.transpose(g.node("MatMul", {weights, part(Attention::kValues, {0, 2, 1, 3})}), {0, 2, 1, 3}),
                   width);
}

}  // namespace rectool
