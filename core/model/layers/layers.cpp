#include "core/model/layers/layers.h"

#include "core/model/layers/layer_inputs.h"

namespace rectool {
namespace {

TensorId embedding(LayerContext& c) {
  const std::string& name = c.options.name();
  const std::vector<size_t> slots = select_slots(c, c.schema.sparse, "sparse");
  const GraphBuilder::Embedding spec{.dim = read_dim(c.options),
                                     .mean = c.options.choose("pooling", {"sum", "mean"}, "sum") == 1,
                                     .sum_slots = c.options.choose("merge", {"concat", "sum"}, "concat") == 1,
                                     .initializer = read_spread(c.options)};
  const TensorId x = c.builder.embed(name, slots, spec);
  if (!c.options.flag("bias", false)) return x;
  const size_t width = c.builder.width(x);
  const TensorId bias = c.builder.parameter(name + ".bias", 1, width, ParameterRole::kBias);
  return c.builder.combine(name, {{c.builder.whole(x), {}, 0, width}, {c.builder.whole(bias), {}, 0, width}}, spec.dim);
}

TensorId dense(LayerContext& c) { return c.builder.dense(c.options.name(), select_slots(c, c.schema.dense, "dense")); }

TensorId quantile_embedding(LayerContext& c) {
  const auto has_edges = [](const DenseSlot& slot) { return slot.by_quantiles; };
  const std::vector<size_t> slots = select_slots(c, c.schema.dense, "quantile", has_edges);
  return c.builder.embed_numbers(c.options.name(), slots,
                                 {.dim = read_dim(c.options),
                                  .sum_slots = c.options.choose("merge", {"concat", "sum"}, "concat") == 1,
                                  .initializer = read_spread(c.options)});
}

TensorId pair_embedding(LayerContext& c) {
  constexpr size_t kMaxSlots = 32;
  const std::string& name = c.options.name();
  const auto has_one_value = [](const SparseSlot& slot) { return !slot.is_bag(); };
  const std::vector<size_t> slots = select_slots(c, c.schema.sparse, "single-valued sparse", has_one_value);
  if (slots.size() < 2 || slots.size() > kMaxSlots)
    c.options.fail("slots", "expected 2 to {} slots to pair, found {}", kMaxSlots, slots.size());
  const TensorId sum =
      c.builder.embed_pairs(name, slots, {.dim = read_dim(c.options), .initializer = read_spread(c.options)});
  return c.builder.rescale(name + ".scaled", sum, c.options.number("scale", 1, kPositive), 0);
}

TensorId bag_pairs(LayerContext& c) {
  const TensorId x = joined_input(c);
  for (const Operator& op : c.builder.graph().operators) {
    const auto* embed = std::get_if<EmbedOp>(&op);
    if (embed == nullptr || embed->output != x || embed->mean || c.builder.tensor(x).sequence) continue;
    EmbedOp bags = *embed;
    std::erase_if(bags.lookups, [&](const EmbedOp::Lookup& each) { return !c.schema.sparse[each.slot].is_bag(); });
    if (!bags.lookups.empty()) return c.builder.bag_pairs(c.options.name(), std::move(bags));
  }
  c.options.fail("input", "expected a plain embedding layer that sums a slot with a separator, weights or words");
}

// Each number becomes a field: itself times a learned vector.
TensorId dense_embedding(LayerContext& c) {
  const TensorId x = joined_input(c);
  const size_t dim = read_dim(c.options);
  const TensorId vectors = c.builder.parameter(c.options.name() + ".weight", 1, c.builder.width(x) * dim,
                                               ParameterRole::kWeight, read_spread(c.options));
  std::vector<Term> terms;
  for (size_t i = 0; i < c.builder.width(x); ++i)
    terms.push_back({{x, i, 1}, Slice{vectors, i * dim, dim}, i * dim, dim});
  return c.builder.combine(c.options.name(), std::move(terms), dim);
}

// A list of units makes a stack, each level finished alike.
TensorId linear(LayerContext& c) {
  TensorId x = joined_input(c);
  c.options.require("units");
  const std::vector<size_t> units = c.options.counts("units", {}, kUnits);
  if (units.empty()) c.options.fail("units", "must not be empty");
  Finish finish(c.options);
  // Batch norm's shift does a bias's work. The bias's gradient would be rounding noise, which Adam amplifies.
  const bool bias = c.options.flag("bias", !finish.batch_norm);
  const auto initializer = c.options.has("init_std") ? std::optional(read_spread(c.options)) : std::nullopt;
  const bool fused_relu = !finish.batch_norm && finish.activation == Activation::kRelu;
  if (fused_relu) finish.activation.reset();
  for (size_t level = 0; level < units.size(); ++level) {
    const std::string name = c.options.name() + (units.size() > 1 ? fmt::format(".{}", level) : "");
    x = finish.apply(c.builder, name, c.builder.linear(name, x, units[level], bias, fused_relu, initializer));
  }
  return x;
}

template <Activation Function>
TensorId activation(LayerContext& c) {
  return c.builder.activate(c.options.name(), joined_input(c), Function);
}

TensorId dropout(LayerContext& c) {
  c.options.require("rate");
  const TensorId x = joined_input(c);
  return c.builder.dropout(c.options.name(), x, c.options.number("rate", 0, kFraction),
                           c.options.flag("fields", false));
}

TensorId batch_norm(LayerContext& c) { return c.builder.batch_norm(c.options.name(), joined_input(c)); }

TensorId layer_norm(LayerContext& c) { return c.builder.layer_norm(c.options.name(), joined_input(c)); }

TensorId normalize(LayerContext& c) {
  const TensorId unit = c.builder.unit_length(c.options.name(), joined_input(c));
  return c.builder.rescale(c.options.name() + ".scaled", unit, c.options.number("length", 1, kPositive), 0);
}

TensorId add(LayerContext& c) {
  const std::vector<TensorId> ids = inputs(c);
  const Tensor shape = common_shape(c, ids, true);
  std::vector<Term> terms;
  for (const TensorId id : ids) terms.push_back({c.builder.whole(id), {}, 0, shape.width});
  if (c.options.flag("bias", false)) {
    const TensorId bias = c.builder.parameter(c.options.name() + ".bias", 1, shape.width, ParameterRole::kBias);
    terms.push_back({c.builder.whole(bias), {}, 0, shape.width});
  }
  return c.builder.combine(c.options.name(), std::move(terms), shape.field_dim);
}

TensorId multiply(LayerContext& c) {
  const std::vector<TensorId> ids = inputs(c, 2);
  const Tensor shape = common_shape(c, ids, true);
  TensorId x = ids.front();
  for (const TensorId id : std::span(ids).subspan(1)) {
    x = c.builder.combine(c.options.name(), {{c.builder.whole(x), c.builder.whole(id), 0, shape.width}},
                          shape.field_dim);
  }
  return c.builder.rescale(c.options.name() + ".scaled", x, c.options.number("scale", kPositive).value_or(1), 0);
}

// The inputs weighted by softmax(gate W) (Ma et al. 2018).
TensorId mixture(LayerContext& c) {
  const std::string& name = c.options.name();
  const std::vector<TensorId> experts = inputs(c, 2);
  const Tensor shape = common_shape(c, experts, false);
  c.options.require("gate", "name the layer from which the inputs' shares are computed");
  const TensorId source = c.resolve("gate", c.options.text("gate", ""));
  const TensorId logits = c.builder.linear(name + ".gate", source, experts.size(), false);
  const TensorId shares = c.builder.activate(name + ".shares", logits, Activation::kSoftmax);
  std::vector<Term> terms;
  for (size_t i = 0; i < experts.size(); ++i)
    terms.push_back({c.builder.whole(experts[i]), Slice{shares, i, 1}, 0, shape.width});
  return c.builder.combine(name, std::move(terms), shape.field_dim);
}

}  // namespace

std::span<const Choice<LayerType>> layer_types() {
  static const LayerTypes kAll = [] {
    LayerTypes all{{"embedding", finished<embedding>},
                   {"dense", finished<dense>},
                   {"dense_embedding", finished<dense_embedding>},
                   {"quantile_embedding", finished<quantile_embedding>},
                   {"pair_embedding", finished<pair_embedding>},
                   {"linear", linear},
                   {"relu", activation<Activation::kRelu>},
                   {"gelu", activation<Activation::kGelu>},
                   {"silu", activation<Activation::kSilu>},
                   {"sigmoid", activation<Activation::kSigmoid>},
                   {"tanh", activation<Activation::kTanh>},
                   {"softmax", activation<Activation::kSoftmax>},
                   {"dropout", dropout},
                   {"batch_norm", batch_norm},
                   {"layer_norm", finished<layer_norm>},
                   {"normalize", normalize},
                   {"concat", finished<joined_input>},
                   {"add", finished<add>},
                   {"multiply", finished<multiply>},
                   {"bag_pairs", bag_pairs},
                   {"mixture", finished<mixture>}};
    for (const LayerTypes& more : {interaction_layers(), sequence_layers(), head_layers()})
      all.insert(all.end(), more.begin(), more.end());
    return all;
  }();
  return kAll;
}

}  // namespace rectool
