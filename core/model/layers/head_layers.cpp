// The layers in which a graph ends.
#include <array>

#include "core/data/events/tower_inputs.h"
#include "core/model/layers/layer_inputs.h"

namespace rectool {
namespace {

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
  require_rows(c, "input", x);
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
  if (side == Side::kItem) require_rows(c, key, x);
  if (!c.builder.tensor(x).trainable) c.options.fail(key, "has no parameters to train");
  return c.builder.scaled_copy(fmt::format("{}.{}", c.options.name(), key), x, scale);
}

// Says whether the operator lets an entry of the history depend on later ones, which are its targets.
bool looks_ahead(const Operator& op, const Graph& graph, size_t history_slot) {
  const auto is_history = [&](size_t sequence) {
    return graph.sequences[sequence].kind == Sequence::Kind::kSlot && graph.sequences[sequence].source >= history_slot;
  };
  if (const auto* embed = std::get_if<EmbedOp>(&op)) {
    return std::ranges::any_of(embed->lookups, [&](const EmbedOp::Lookup& lookup) {
      return lookup.slot > history_slot || (lookup.slot == history_slot && !graph.tensors[embed->output].sequence);
    });
  }
  if (const auto* attention = std::get_if<AttentionOp>(&op))
    return is_history(attention->sequence) && !attention->causal;
  const auto* move = std::get_if<MoveRowsOp>(&op);
  return move != nullptr && graph.tensors[move->input].sequence && is_history(*graph.tensors[move->input].sequence);
}

// A tower that ends in a vector for each entry of the history is trained at all of them, and used at the last.
TensorId last_of_history(LayerContext& c, TensorId entries) {
  const Graph& graph = c.builder.graph();
  const std::string history = HistorySlots(c.schema).history;
  const size_t slot = *find_named(c.schema.sparse, history);
  const size_t sequence = *c.builder.tensor(entries).sequence;
  if (graph.sequences[sequence].kind != Sequence::Kind::kSlot || graph.sequences[sequence].source != slot)
    c.options.fail("user", "is a sequence, but not that of {}\n  pass it through a layer of type pool", quote(history));
  if (!c.schema.time)
    c.options.fail("user", "is a sequence, so the events need an order\n  name their time with --time");
  if (std::ranges::any_of(graph.operators, [&](const Operator& op) { return looks_ahead(op, graph, slot); })) {
    c.options.fail("user",
                   "each entry would see the later ones, which it is to predict\n  make attention causal and pool "
                   "nothing, or end the tower with a layer of type pool");
  }
  return c.builder.move_rows(c.options.name() + ".last", entries, MoveRowsOp::Kind::kLast, sequence);
}

TensorId retrieval(LayerContext& c) {
  Graph& graph = c.builder.graph();
  if (!c.schema.is_retrieval) c.options.fail("type", "retrieval is for events: give --user and --item, and no label");
  if (graph.retrieval) c.options.fail("type", "a model has only one layer of type retrieval");
  const RetrievalOptions options = read_retrieval_options(c.options);
  const TensorId output = tower_output(c, "user", Side::kUser, 1 / options.temperature);
  const TensorId user = c.builder.tensor(output).sequence ? last_of_history(c, output) : output;
  RetrievalHead& head = graph.retrieval.emplace(RetrievalHead{graph.operators.size(), user});
  if (user != output) head.user_entries = output;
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

}  // namespace

LayerTypes head_layers() { return {{"head", head}, {"retrieval", retrieval}}; }

RetrievalOptions read_retrieval_options(Section& options, const RetrievalOptions& usual) {
  return {.temperature = options.number("temperature", usual.temperature, {.low = 1e-3, .high = 1e3}),
          .negatives = options.count("negatives", usual.negatives, {1, 1 << 16}),
          .history = options.count("history", usual.history, {1, kLongestSequence}),
          .targets = options.count("targets", usual.targets, {1, kLongestSequence})};
}

}  // namespace rectool
