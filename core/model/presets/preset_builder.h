#pragma once

#include "core/model/layers/layers.h"

namespace rectool {

using Sizes = std::vector<size_t>;

inline Names operator+(Names a, const Names& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

// Writes layers, and reads each option when a preset first needs it: an option that it never needs is then refused.
class PresetBuilder {
 public:
  using Options = std::initializer_list<std::pair<std::string, Node>>;

  PresetBuilder(Section& model, const Schema& schema) : options(model), schema_(schema) {}

  Section& options;
  Node layers = Node::map();
  std::set<std::string> embedded_slots;  // The preset has its own layers for these, so `embeddings` leaves them out.

  std::string add(const std::string& name, const char* type, const Names& input, Options more = {}) {
    Node& layer = layers.set(name, Node::map({{"type", type}}));
    if (!input.empty()) layer.set("input", input.size() == 1 ? Node(input.front()) : Node(input));
    for (const auto& option : more) layer.set(option.first, option.second);
    return name;
  }

  const Schema& schema() const { return schema_; }
  size_t dim() { return options.count("embedding_dim", 16, kUnits); }

  size_t quantile_slots() const { return std::ranges::count(schema_.dense, true, &DenseSlot::by_quantiles); }
  // Counts the vectors that `embeddings` gives.
  size_t fields() {
    const bool embeds = !options.has("embed_quantiles") || options.flag("embed_quantiles", true);
    return schema_.sparse.size() - embedded_slots.size() + (embeds ? quantile_slots() : 0);
  }

  const Label& only_label() {
    if (schema_.labels.size() > 1) {
      options.fail("type", "this model predicts one label, and data.label has {}\n  use shared_bottom, mmoe or ple",
                   schema_.labels.size());
    }
    return schema_.labels.front();
  }

  // Each of these is a list of one layer, or of none if the data has no such slots.
  Names embeddings() { return embeddings(dim()); }
  Names embeddings(size_t size) {
    Names slots = names_of(schema_.sparse);
    std::erase_if(slots, [&](const std::string& slot) { return embedded_slots.contains(slot); });
    Names vectors;
    if (!slots.empty()) vectors.push_back(add("embeddings", "embedding", {}, {{"dim", size}}));
    if (!slots.empty() && !embedded_slots.empty()) layers.child("embeddings").set("slots", slots);
    if (fields() > slots.size())
      vectors.push_back(add("quantile_embeddings", "quantile_embedding", {}, {{"dim", size}}));
    const double rate = options.number("field_dropout", kFraction).value_or(0);
    if (vectors.size() == 1 && rate == 0) return vectors;
    if (vectors.empty()) return {};
    return {rate > 0 ? add("fields", "dropout", vectors, {{"rate", rate}, {"fields", true}})
                     : add("fields", "concat", vectors)};
  }
  Names numbers() { return schema_.dense.empty() ? Names{} : Names{add("numbers", "dense", {})}; }
  std::string features() { return add("features", "concat", embeddings() + numbers()); }

  std::string mlp(const std::string& name, const Names& input, const Sizes& units) {
    const double dropout = options.number("dropout", 0, kFraction);
    const bool batch_norm = options.flag("batch_norm", false);
    if (units.empty()) return add(name, "concat", input);
    add(name, "linear", input, {{"units", units}, {"activation", "relu"}});
    if (batch_norm) layers.child(name).set("batch_norm", true);
    if (dropout > 0) layers.child(name).set("dropout", dropout);
    return name;
  }
  Sizes hidden() { return options.counts("hidden", {128, 64}, kUnits); }

  std::string logit(const std::string& name, const Names& input, const Label& label, bool bias = true) {
    add(name, "linear", input, {{"units", label.outputs()}});
    if (!bias) layers.child(name).set("bias", false);
    return name;
  }

  // The last layer of a model that adds several logits.
  void add_up(const Names& logits) { add("output", "head", {add("logit", "add", logits, {{"bias", true}})}); }

 private:
  const Schema& schema_;
};

}  // namespace rectool
