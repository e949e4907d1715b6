// The layers that make sequences, work along them, and pool them.
#include <array>
#include <cmath>

#include "core/model/layers/layer_inputs.h"

namespace rectool {
namespace {

using Move = MoveRowsOp::Kind;

struct SequenceInput {
  TensorId tensor;
  size_t sequence;
};

SequenceInput sequence_input(LayerContext& c) {
  const TensorId x = joined_input(c);
  const std::optional<size_t> sequence = c.builder.tensor(x).sequence;
  if (!sequence) c.options.fail("input", "is no sequence\n  make one with a layer of type sequence or split");
  return {x, *sequence};
}

TensorId target_for(LayerContext& c, TensorId entries) {
  const TensorId target = row_input(c, "target", "name the layer that describes the row's own item");
  if (c.builder.width(target) != c.builder.width(entries))
    c.options.fail("target", "is {} wide, and an entry is {}", c.builder.width(target), c.builder.width(entries));
  return target;
}

TensorId sum_of(LayerContext& c, TensorId a, TensorId b) {
  const Tensor shape = c.builder.tensor(a);
  return c.builder.combine(c.options.name(),
                           {{c.builder.whole(a), {}, 0, shape.width}, {c.builder.whole(b), {}, 0, shape.width}},
                           shape.field_dim);
}

TensorId sequence_embedding(LayerContext& c) {
  const auto is_ordered = [](const SparseSlot& slot) { return slot.sequence.has_value(); };
  const std::vector<size_t> slots = select_slots(c, c.schema.sparse, "sequence", is_ordered);
  const size_t leader = c.schema.leader_of(slots.front());
  for (const size_t slot : slots) {
    if (c.schema.leader_of(slot) == leader) continue;
    c.options.fail("slots",
                   "the entries of {} and {} do not belong together\n  if they do, give the second `aligned_with`",
                   quote(c.schema.sparse[leader].name), quote(c.schema.sparse[slot].name));
  }
  const size_t sequence = c.builder.find_sequence({Sequence::Kind::kSlot, leader, *c.schema.sparse[leader].sequence});
  return c.builder.embed(c.options.name(), slots,
                         {.dim = read_dim(c.options),
                          .sum_slots = c.options.choose("merge", {"concat", "sum"}, "concat") == 1,
                          .initializer = read_spread(c.options),
                          .sequence = sequence});
}

TensorId split(LayerContext& c) {
  const TensorId x = joined_input(c);
  require_rows(c, "input", x);
  return c.builder.split_fields(c.options.name(), x);
}

TensorId flatten(LayerContext& c) {
  const auto [x, sequence] = sequence_input(c);
  if (c.builder.graph().sequences[sequence].kind != Sequence::Kind::kFields)
    c.options.fail("input", "its length differs from row to row\n  use a layer of type pool");
  return c.builder.flatten(c.options.name(), x);
}

TensorId append_target(LayerContext& c) {
  const auto [x, source] = sequence_input(c);
  const TensorId target = target_for(c, x);
  const size_t longer =
      c.builder.find_sequence({Sequence::Kind::kExtended, source, c.builder.graph().sequences[source].longest + 1});
  const TensorId earlier = c.builder.move_rows(c.options.name() + ".earlier", x, Move::kExtend, longer);
  return sum_of(c, earlier, c.builder.move_rows(c.options.name() + ".last", target, Move::kToLast, longer));
}

TensorId positions(LayerContext& c) {
  const auto [x, sequence] = sequence_input(c);
  const bool from_end = c.options.choose("from", {"start", "end"}, "end") == 1;
  const TensorId scaled =
      c.builder.rescale(c.options.name() + ".scaled", x, c.options.number("scale", 1, kPositive), 0);
  return sum_of(c, scaled,
                c.builder.positions(c.options.name(), sequence, c.builder.width(x), from_end, read_spread(c.options)));
}

TensorId self_attention(LayerContext& c) {
  const TensorId x = sequence_input(c).tensor;
  const size_t units = c.options.count("units", c.builder.width(x), kUnits);
  const size_t heads = c.options.count("heads", 1, kUnits);
  if (units % heads != 0) c.options.fail("heads", "must divide the layer's width, {}", units);
  const bool is_scaled = c.options.flag("scaled", true);
  const size_t head_dim = units / heads;
  // A bias of the keys cannot change a softmax. Its gradient would be rounding noise, which Adam amplifies.
  const TensorId projected = c.builder.linear(c.options.name() + ".projection", x, 3 * units, false);
  return c.builder.attention(c.options.name(), {.heads = heads,
                                                .causal = c.options.flag("causal", false),
                                                .scale = is_scaled ? 1 / std::sqrt(static_cast<float>(head_dim)) : 1,
                                                .input = projected});
}

// A small network weighs each entry by how it relates to the target (Zhou et al. 2018). Its usual input also has their
// difference, which adds nothing that its first layer cannot form.
TensorId target_attention(LayerContext& c) {
  GraphBuilder& builder = c.builder;
  const std::string& name = c.options.name();
  const auto [x, sequence] = sequence_input(c);
  const size_t width = builder.width(x);
  const TensorId target = builder.move_rows(name + ".target", target_for(c, x), Move::kRepeat, sequence);
  TensorId scores = builder.combine(name + ".features",
                                    {{builder.whole(x), {}, 0, width},
                                     {builder.whole(target), {}, width, width},
                                     {builder.whole(x), builder.whole(target), 2 * width, width}},
                                    3 * width);
  const std::vector<size_t> hidden = c.options.counts("hidden", {36}, kUnits);
  for (size_t level = 0; level < hidden.size(); ++level)
    scores = builder.linear(fmt::format("{}.{}", name, level), scores, hidden[level], true, true);
  const bool is_normalized = c.options.flag("softmax", false);
  scores = builder.linear(name + ".score", scores, 1, !is_normalized);
  if (is_normalized) scores = builder.segment_softmax(name + ".shares", scores);
  const TensorId weighted = builder.combine(name + ".weighted", {{builder.whole(x), builder.whole(scores), 0, width}},
                                            builder.tensor(x).field_dim);
  return builder.move_rows(name, weighted, Move::kSum, sequence);
}

TensorId pool(LayerContext& c) {
  constexpr std::array<Choice<Move>, 3> kWays{{{"sum", Move::kSum}, {"mean", Move::kMean}, {"last", Move::kLast}}};
  const auto [x, sequence] = sequence_input(c);
  return c.builder.move_rows(c.options.name(), x, c.options.choice("pooling", kWays, "mean").value, sequence);
}

}  // namespace

LayerTypes sequence_layers() {
  return {{"sequence", finished<sequence_embedding>},
          {"split", finished<split>},
          {"flatten", finished<flatten>},
          {"append", finished<append_target>},
          {"positions", finished<positions>},
          {"self_attention", finished<self_attention>},
          {"target_attention", finished<target_attention>},
          {"pool", finished<pool>}};
}

}  // namespace rectool
