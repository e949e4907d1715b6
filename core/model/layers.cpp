#include "core/model/layers.h"

#include <fnmatch.h>

#include <array>
#include <cmath>
#include <unordered_map>

namespace rectool {
namespace {

using Term = GraphBuilder::Term;

constexpr double kEmbeddingStd = 0.01;

constexpr std::array<Choice<std::optional<Activation>>, 5> kActivations{{{"none", std::nullopt},
                                                                         {"relu", Activation::kRelu},
                                                                         {"sigmoid", Activation::kSigmoid},
                                                                         {"tanh", Activation::kTanh},
                                                                         {"softmax", Activation::kSoftmax}}};

// What any layer may do to its output, in this order.
struct Finish {
  bool batch_norm;
  std::optional<Activation> activation;
  double dropout;

  explicit Finish(Section& options)
      : batch_norm(options.has("batch_norm") && options.flag("batch_norm", false)),
        activation(options.has("activation") ? options.choice("activation", kActivations).value : std::nullopt),
        dropout(options.number("dropout", kFraction).value_or(0)) {}

  TensorId apply(GraphBuilder& builder, const std::string& name, TensorId x) const {
    if (batch_norm) x = builder.batch_norm(name + ".norm", x);
    if (activation) x = builder.activate(name + ".activation", x, *activation);
    return dropout > 0 ? builder.dropout(name + ".dropout", x, dropout) : x;
  }
};

template <LayerType Layer>
TensorId finished(LayerContext& c) {
  const TensorId x = Layer(c);
  return Finish(c.options).apply(c.builder, c.options.name(), x);
}

std::vector<TensorId> inputs(LayerContext& c, size_t at_least = 1) {
  c.options.require("input", "name a layer or a dense slot, or list several");
  std::vector<TensorId> ids;
  for (const std::string& name : c.options.names("input")) ids.push_back(c.resolve("input", name));
  if (ids.size() < at_least) c.options.fail("input", "expected at least {}", count_of(at_least, "input"));
  return ids;
}

// A layer that takes one input sees several side by side.
TensorId joined_input(LayerContext& c) { return c.builder.concat(c.options.name() + ".input", inputs(c)); }

// The input that sets the shape. The others must be as wide or, if `broadcast`, one wide.
Tensor common_shape(LayerContext& c, const std::vector<TensorId>& ids, bool broadcast) {
  const auto widest = std::ranges::max_element(ids, {}, [&](TensorId id) { return c.builder.width(id); });
  const Names names = c.options.names("input");
  for (size_t i = 0; i < ids.size(); ++i) {
    const size_t width = c.builder.width(ids[i]);
    if (width == c.builder.width(*widest) || (broadcast && width == 1)) continue;
    c.options.fail("input", "the widths must agree, but {} is {} wide and {} is {}", quote(names[i]), width,
                   quote(names[widest - ids.begin()]), c.builder.width(*widest));
  }
  return c.builder.tensor(*widest);
}

// The slots that `slots` names or matches; by default all. Patterns do not match an added slot.
template <class Slots>
std::vector<size_t> select_slots(LayerContext& c, const Slots& all, std::string_view kind,
                                 const std::function<bool(const typename Slots::value_type&)>& fits = {}) {
  const Names available = names_of(all);
  std::unordered_map<std::string_view, size_t> by_name;
  for (const std::string& name : available) by_name.emplace(name, by_name.size());
  std::vector<size_t> slots;
  std::vector<bool> taken(available.size());
  const auto take = [&](size_t slot) {
    if (taken[slot]) c.options.fail("slots", "{} is given twice", quote(available[slot]));
    taken[slot] = true;
    slots.push_back(slot);
    c.used_columns.insert(available[slot]);
  };
  for (const std::string& pattern : c.options.names("slots", {"*"})) {
    if (const auto exact = by_name.find(pattern); exact != by_name.end()) {
      if (fits && !fits(all[exact->second])) c.options.fail("slots", "{} is not a {} slot", quote(pattern), kind);
      take(exact->second);
      continue;
    }
    const size_t before = slots.size();
    for (size_t slot = 0; slot < available.size(); ++slot) {
      if (!all[slot].is_added && (!fits || fits(all[slot])) &&
          fnmatch(pattern.c_str(), available[slot].c_str(), 0) == 0)
        take(slot);
    }
    if (slots.size() == before) {
      c.options.fail("slots", "{} matches no {} slot{}", quote(pattern), kind, suggestion(pattern, available));
    }
  }
  if (slots.empty()) c.options.fail("slots", "must not be empty");
  return slots;
}

size_t read_dim(Section& options) {
  options.require("dim");
  return options.count("dim", 0, kUnits);
}

Initializer read_spread(Section& options) {
  return {.bound = static_cast<float>(std::sqrt(3.0) * options.number("init_std", kEmbeddingStd, {.high = 1e6}))};
}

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
    if (embed == nullptr || embed->output != x || embed->mean) continue;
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
  return x;
}

template <bool Summed>
TensorId interaction(LayerContext& c) {
  const TensorId x = joined_input(c);
  if (c.builder.tensor(x).field_dim == c.builder.width(x)) {
    c.options.fail("input", "expected two or more vectors of one dimension, such as the embeddings of several slots");
  }
  return c.builder.interact(c.options.name(), x, Summed);
}

// x' = x0 (x . w) + b + x (Wang et al. 2017), or x' = x0 * (x W + b) + x (Wang et al. 2021), where W may be of low
// rank.
TensorId cross(LayerContext& c) {
  GraphBuilder& builder = c.builder;
  const TensorId x0 = joined_input(c);
  const size_t width = builder.width(x0);
  const size_t depth = c.options.count("depth", 1, {1, 100});
  const bool matrix = c.options.choose("form", {"vector", "matrix"}, "vector") == 1;
  const size_t rank = matrix ? c.options.count("rank", kUnits).value_or(0) : 0;
  TensorId x = x0;
  for (size_t level = 0; level < depth; ++level) {
    const std::string name = fmt::format("{}.{}", c.options.name(), level);
    const TensorId source = rank > 0 ? builder.linear(name + ".down", x, rank, false) : x;
    const TensorId factor = builder.linear(name, source, matrix ? width : 1, matrix);
    std::vector<Term> terms{{builder.whole(x0), builder.whole(factor), 0, width}, {builder.whole(x), {}, 0, width}};
    if (!matrix) {
      terms.push_back({builder.whole(builder.parameter(name + ".bias", 1, width, ParameterRole::kBias)), {}, 0, width});
    }
    x = builder.combine(name, std::move(terms), builder.tensor(x0).field_dim);
  }
  return x;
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

// A slot that joins a trained model cannot enter its layers, whose shapes are fixed. So it gets a small network of its
// own, whose result is added to the head's input. That network ends in zeros, so at first no score changes.
std::vector<TensorId> with_added_slots(LayerContext& c, std::vector<TensorId> members, const Label& label,
                                       LossKind loss) {
  constexpr GraphBuilder::Embedding kEmbedding{.dim = 16, .initializer = {.bound = 0.1F}};
  constexpr size_t kHiddenUnits = 32;
  GraphBuilder& builder = c.builder;
  const size_t width = label.outputs();
  std::vector<Term> terms(1);  // The first is for a member.
  const auto add_network = [&](const std::string& slot, const auto& make_input) {
    if (loss == LossKind::kProbability)
      c.options.fail("", "slot {} cannot be added to a head that takes a probability\n  train a new model",
                     quote(slot));
    const std::string name = fmt::format("{}{}.{}", kAddedPrefix, slot, label.name);
    const TensorId hidden = builder.linear(name + ".hidden", make_input(name), kHiddenUnits, true, true);
    terms.push_back({builder.whole(builder.linear(name, hidden, width, false, false, Initializer())), {}, 0, width});
    c.used_columns.insert(slot);
  };
  for (size_t slot = 0; slot < c.schema.sparse.size(); ++slot) {
    if (c.schema.sparse[slot].is_added)
      add_network(c.schema.sparse[slot].name,
                  [&](const std::string& name) { return builder.embed(name, std::array{slot}, kEmbedding); });
  }
  for (size_t slot = 0; slot < c.schema.dense.size(); ++slot) {
    if (!c.schema.dense[slot].is_added) continue;
    add_network(c.schema.dense[slot].name, [&](const std::string& name) {
      return c.schema.dense[slot].by_quantiles ? builder.embed_numbers(name + ".input", std::array{slot}, kEmbedding)
                                               : builder.dense(name + ".input", std::array{slot});
    });
  }
  if (terms.size() == 1) return members;
  for (TensorId& member : members) {
    terms.front() = {builder.whole(member), {}, 0, width};
    member = builder.combine(c.options.name() + ".input", terms, width);
  }
  return members;
}

// The label's type chooses the loss.
TensorId head(LayerContext& c) {
  if (c.schema.is_retrieval) c.options.fail("type", "the data has no label, so end with a layer of type retrieval");
  const std::vector<TensorId> members = c.options.flag("ensemble", false) ? inputs(c) : std::vector{joined_input(c)};
  if (members.size() > 1) common_shape(c, members, false);
  const TensorId x = members.front();
  const Names labels = names_of(c.schema.labels);
  const size_t index = c.options.choose("label", labels, labels.size() == 1 ? labels.front() : "");
  const Label& label = c.schema.labels[index];
  if (!c.used_columns.insert(label.name).second) c.options.fail("label", "{} already has a head", quote(label.name));
  if (c.builder.width(x) != label.outputs()) {
    c.options.fail("input",
                   "is {} wide, and label {} needs {}\n  end with a linear layer of that many units, or give "
                   "the label `classes` under data.label",
                   c.builder.width(x), quote(label.name), label.outputs());
  }
  if (!std::ranges::all_of(members, [&](TensorId member) { return c.builder.tensor(member).trainable; }))
    c.options.fail("input", "has no parameters to train");

  LossKind loss = label.kind == LabelKind::kClass ? LossKind::kSoftmax : LossKind::kSquaredError;
  if (label.kind == LabelKind::kBinary) {
    loss =
        c.options.choose("from", {"logit", "probability"}, "logit") == 0 ? LossKind::kLogistic : LossKind::kProbability;
  }
  return c.builder.head(c.options.name(), with_added_slots(c, members, label, loss), index, loss,
                        c.options.number("weight", 1, kNonNegative));
}

Side side_of_slot(const Schema& schema, const std::string& name) {
  const std::optional<size_t> sparse = find_named(schema.sparse, name);
  return sparse ? schema.sparse[*sparse].side : schema.dense[*find_named(schema.dense, name)].side;
}

// Builds the layer that `key` names, and gives a copy of its output that no other layer reads.
TensorId tower_output(LayerContext& c, const char* key, Side side, double scale) {
  c.options.require(key, "name the last layer of that tower");
  std::set<std::string> used_before = std::exchange(c.used_columns, {});
  const TensorId x = c.resolve(key, *c.options.text(key));
  for (const std::string& slot : c.used_columns) {
    if (side_of_slot(c.schema, slot) != side)
      c.options.fail(key, "slot {} does not describe the {}, so this tower cannot use it", quote(slot), name_of(side));
  }
  c.used_columns.merge(used_before);
  if (!c.builder.tensor(x).trainable) c.options.fail(key, "has no parameters to train");
  return c.builder.scaled_copy(fmt::format("{}.{}", c.options.name(), key), x, scale);
}

TensorId retrieval(LayerContext& c) {
  Graph& graph = c.builder.graph();
  if (!c.schema.is_retrieval) c.options.fail("type", "retrieval is for events: give --user and --item, and no label");
  if (graph.retrieval) c.options.fail("type", "a model has only one layer of type retrieval");
  const RetrievalOptions options = read_retrieval_options(c.options);
  const TensorId user = tower_output(c, "user", Side::kUser, 1 / options.temperature);
  RetrievalHead& head = graph.retrieval.emplace(RetrievalHead{graph.operators.size(), user});
  head.options = options;
  head.item = tower_output(c, "item", Side::kItem, 1);
  if (c.builder.width(head.item) != c.builder.width(user))
    c.options.fail("item", "is {} wide, and the user's vector is {}", c.builder.width(head.item),
                   c.builder.width(user));
  if (c.options.has("item_bias")) {
    head.item_bias = tower_output(c, "item_bias", Side::kItem, 1);
    if (c.builder.width(*head.item_bias) != 1) c.options.fail("item_bias", "must be 1 wide");
  }
  const auto is_batch_norm = [](const Operator& op) { return std::holds_alternative<BatchNormOp>(op); };
  if (!graph.pair_sets.empty() || std::ranges::any_of(graph.operators, is_batch_norm))
    c.options.fail("", "a tower cannot have pair_embedding or batch_norm");
  head.repeat_weights =
      c.builder.parameter(c.options.name() + ".repeats", RetrievalHead::kRepeatWeights, 1, ParameterRole::kBias);
  return user;
}

constexpr std::array<Choice<LayerType>, 23> kLayerTypes{{
    {"embedding", finished<embedding>},
    {"dense", finished<dense>},
    {"dense_embedding", finished<dense_embedding>},
    {"quantile_embedding", finished<quantile_embedding>},
    {"pair_embedding", finished<pair_embedding>},
    {"linear", linear},
    {"relu", activation<Activation::kRelu>},
    {"sigmoid", activation<Activation::kSigmoid>},
    {"tanh", activation<Activation::kTanh>},
    {"softmax", activation<Activation::kSoftmax>},
    {"dropout", dropout},
    {"batch_norm", batch_norm},
    {"normalize", normalize},
    {"concat", finished<joined_input>},
    {"add", finished<add>},
    {"multiply", finished<multiply>},
    {"fm", finished<interaction<true>>},
    {"bag_pairs", bag_pairs},
    {"dot", finished<interaction<false>>},
    {"cross", finished<cross>},
    {"mixture", finished<mixture>},
    {"head", head},
    {"retrieval", retrieval},
}};

}  // namespace

std::span<const Choice<LayerType>> layer_types() { return kLayerTypes; }

RetrievalOptions read_retrieval_options(Section& options) {
  return {.temperature = options.number("temperature", 0.1, {.low = 1e-3, .high = 1e3}),
          .negatives = options.count("negatives", 1024, {1, 1 << 16}),
          .history = options.count("history", 200, {1, 10'000}),
          .targets = options.count("targets", 8, {1, 10'000})};
}

}  // namespace rectool
