#include "core/model/presets/sequence_presets.h"

namespace rectool {
namespace {

// These models learn from products of vectors, which carry almost no signal while the vectors are tiny.
constexpr double kMatchedStd = 0.1;

// The layers of some aligned slots, and of the row's own values that they are compared with.
struct History {
  std::string name;
  std::string entries;
  std::string target;
  size_t width = 0;
};

// Gives the slot that has the row's own value of what a sequence lists, or null.
const SparseSlot* target_of(const Schema& schema, const SparseSlot& sequence) {
  const SparseSlot* target = nullptr;
  for (const SparseSlot& slot : schema.sparse) {
    if (slot.table != sequence.table || slot.sequence) continue;
    if (target == nullptr || slot.name == sequence.history_of.value_or(schema.item.value_or(""))) target = &slot;
  }
  return target;
}

// A target's layer is named after its slot, so all its sequences share one. A slot without a target, such as the rating
// that the user gave, is added to the entries.
History add_history(PresetBuilder& s, size_t leader) {
  const Schema& schema = s.schema();
  const std::string& name = schema.sparse[leader].name;
  Names matched;
  Names targets;
  Names others;
  for (size_t index = 0; index < schema.sparse.size(); ++index) {
    if (schema.leader_of(index) != leader) continue;
    const SparseSlot& slot = schema.sparse[index];
    const SparseSlot* target = target_of(schema, slot);
    s.embedded_slots.insert(slot.name);
    (target != nullptr ? matched : others).push_back(slot.name);
    if (target == nullptr) continue;
    s.embedded_slots.insert(target->name);
    targets.push_back(s.add(target->name + "_embedding", "embedding", {},
                            {{"slots", target->name}, {"dim", s.dim()}, {"init_std", kMatchedStd}}));
  }
  if (matched.empty()) {
    s.options.fail("type",
                   "the entries of {} must be compared with the row's own value\n  name that slot, as in "
                   "data.sparse.{}.table=item",
                   quote(name), printable(name));
  }
  History history{
      name, s.add(name + "_entries", "sequence", {}, {{"slots", matched}, {"dim", s.dim()}, {"init_std", kMatchedStd}}),
      s.add(name + "_target", "concat", targets), matched.size() * s.dim()};
  if (others.empty()) return history;
  const std::string details =
      s.add(name + "_details", "sequence", {},
            {{"slots", others}, {"dim", history.width}, {"merge", "sum"}, {"init_std", kMatchedStd}});
  history.entries = s.add(name + "_detailed", "add", {history.entries, details});
  return history;
}

std::vector<History> add_histories(PresetBuilder& s) {
  std::vector<History> histories;
  for (size_t slot = 0; slot < s.schema().sparse.size(); ++slot) {
    if (s.schema().sparse[slot].sequence && s.schema().leader_of(slot) == slot)
      histories.push_back(add_history(s, slot));
  }
  if (!histories.empty()) return histories;
  s.options.fail("type",
                 "this model needs the user's history\n  give --user, --item and --time to build it from the rows, or "
                 "give a slot `sequence`");
}

void end_with_network(PresetBuilder& s, const Names& inputs) {
  const std::string deep = s.mlp("deep", inputs + s.embeddings() + s.numbers(), s.hidden());
  s.add("output", "head", {s.logit("logit", {deep}, s.only_label())});
}

}  // namespace

Transformer read_transformer(Section& model, Transformer usual) {
  usual.blocks = model.count("blocks", usual.blocks, {1, 32});
  usual.heads = model.count("heads", usual.heads, kUnits);
  if (usual.width % usual.heads != 0) model.fail("heads", "must divide the width of an entry, {}", usual.width);
  usual.feed_forward = model.count("feed_forward", usual.feed_forward, kUnits);
  usual.dropout = model.number("dropout", usual.dropout, kFraction);
  return usual;
}

// Vaswani et al. (2017).
std::string add_transformer(PresetBuilder& s, const std::string& prefix, std::string input,
                            const Transformer& options) {
  const auto add_part = [&](const std::string& name, const char* type, PresetBuilder::Options own) {
    const std::string source = options.normalizes_first ? s.add(name + "_norm", "layer_norm", {input}) : input;
    const std::string change = s.add(name + "_output", "linear", {s.add(name, type, {source}, own)},
                                     {{"units", options.width}, {"dropout", options.dropout}});
    input = s.add(name + "_sum", "add", {input, change});
    if (!options.normalizes_first) input = s.add(name + "_norm", "layer_norm", {input});
  };
  for (size_t block = 1; block <= options.blocks; ++block) {
    add_part(fmt::format("{}attention_{}", prefix, block), "self_attention",
             {{"heads", options.heads}, {"causal", options.causal}});
    add_part(fmt::format("{}feed_forward_{}", prefix, block), "linear",
             {{"units", options.feed_forward}, {"activation", "gelu"}});
  }
  return input;
}

// Zhou et al. (2018), "Deep Interest Network".
void din(PresetBuilder& s) {
  Names inputs;
  const bool attends = s.options.choose("pooling", {"attention", "mean"}, "attention") == 0;
  for (const History& history : add_histories(s)) {
    const std::string interest = history.name + "_interest";
    if (attends) {
      s.add(interest, "target_attention", {history.entries},
            {{"target", history.target},
             {"hidden", s.options.counts("attention_hidden", {36}, kUnits)},
             {"softmax", s.options.flag("softmax", false)}});
    } else {
      s.add(interest, "pool", {history.entries}, {{"pooling", "mean"}});
    }
    inputs = inputs +
             Names{interest, history.target, s.add(history.name + "_match", "multiply", {interest, history.target})};
  }
  end_with_network(s, inputs);
}

// Chen et al. (2019), "Behavior Sequence Transformer". The paper flattens a padded sequence. Here the network gets the
// target's own output, and the mean of all.
void bst(PresetBuilder& s) {
  Names inputs;
  for (const History& history : add_histories(s)) {
    const std::string& name = history.name;
    const Transformer transformer = read_transformer(s.options, {.width = history.width,
                                                                 .heads = history.width % 2 == 0 ? 2U : 1U,
                                                                 .feed_forward = 2 * history.width,
                                                                 .normalizes_first = false});
    const std::string all = s.add(name + "_and_target", "append", {history.entries}, {{"target", history.target}});
    const std::string placed = s.add(name + "_placed", "positions", {all}, {{"from", "end"}});
    const std::string output =
        add_transformer(s, name + "_", s.add(name + "_norm", "layer_norm", {placed}), transformer);
    for (const char* pooling : {"last", "mean"})
      inputs.push_back(s.add(fmt::format("{}_{}", name, pooling), "pool", {output}, {{"pooling", pooling}}));
    inputs.push_back(history.target);
  }
  end_with_network(s, inputs);
}

}  // namespace rectool
