#include "core/model/presets/retrieval_presets.h"

#include <cmath>
#include "core/data/events/tower_inputs.h"
#include "core/model/presets/preset_builder.h"
#include "core/model/presets/sequence_presets.h"

namespace rectool {
namespace {

// Gives a vector for each kind of feature that the side has.
Names feature_vectors(PresetBuilder& s, Side side, size_t dim) {
  Names sparse;
  Names quantiles;
  Names numbers;
  for (const SparseSlot& slot : std::span(s.schema().sparse).subspan(kSides.size())) {
    if (slot.side == side) sparse.push_back(slot.name);
  }
  for (const DenseSlot& slot : s.schema().dense) {
    if (slot.side == side) (slot.by_quantiles ? quantiles : numbers).push_back(slot.name);
  }
  const std::string prefix(name_of(side));
  Names vectors;
  if (!sparse.empty()) {
    vectors.push_back(s.add(prefix + "_features", "embedding", {},
                            {{"slots", sparse}, {"dim", dim}, {"pooling", "mean"}, {"merge", "sum"}}));
  }
  if (!quantiles.empty()) {
    vectors.push_back(
        s.add(prefix + "_quantiles", "quantile_embedding", {}, {{"slots", quantiles}, {"dim", dim}, {"merge", "sum"}}));
  }
  if (!numbers.empty()) {
    vectors.push_back(s.add(prefix + "_projection", "linear",
                            {s.add(prefix + "_numbers", "dense", {}, {{"slots", numbers}})},
                            {{"units", dim}, {"bias", false}, {"init_std", 0.01}}));
  }
  return vectors;
}

// While the id is dropped, the rest of the tower learns to stand in for one that it has never seen.
std::string id_vector(PresetBuilder& s, Side side, size_t dim, double dropout) {
  const std::string name = s.add(fmt::format("{}_id", name_of(side)), "embedding", {},
                                 {{"slots", s.schema().id_column(side)}, {"dim", dim}});
  return dropout > 0 ? s.add(name + "_dropout", "dropout", {name}, {{"rate", dropout}, {"fields", true}}) : name;
}

std::string pooled_items(PresetBuilder& s, const std::string& name, const std::string& slot, size_t dim) {
  return s.add(name, "normalize",
               {s.add(name + "_mean", "embedding", {}, {{"slots", slot}, {"dim", dim}, {"pooling", "mean"}})});
}

std::string item_vector(PresetBuilder& s, size_t dim, double id_dropout) {
  const Names features = feature_vectors(s, Side::kItem, dim);
  const Names item = Names{id_vector(s, Side::kItem, dim, features.empty() ? 0 : id_dropout)} + features;
  return item.size() > 1 ? s.add("item_sum", "add", item) : item.front();
}

Node& add_retrieval_layer(PresetBuilder& s, const std::string& item, const RetrievalOptions& options) {
  return s.layers.child(s.add("output", "retrieval", {},
                              {{"user", "user_vector"},
                               {"item", item},
                               {"temperature", options.temperature},
                               {"negatives", options.negatives},
                               {"history", options.history},
                               {"targets", options.targets}}));
}

void two_tower(PresetBuilder& s) {
  Section& model = s.options;
  const HistorySlots slots(s.schema());
  const size_t dim = model.count("embedding_dim", 64, kUnits);
  const double id_dropout = model.number("id_dropout", 0.3, kFraction);

  Names user{id_vector(s, Side::kUser, dim, id_dropout), pooled_items(s, "history", slots.history, dim)};
  if (const double weight = model.number("latest_weight", s.schema().time ? 0.3 : 0, kNonNegative); weight > 0) {
    user.push_back(pooled_items(s, "latest", slots.latest, dim));
    s.layers.child(user.back()).set("length", weight);
  }
  s.add("user_vector", "normalize", {s.add("user_sum", "add", user + feature_vectors(s, Side::kUser, dim))});
  const std::string item = s.add("item_vector", "normalize", {item_vector(s, dim, id_dropout)});

  const bool has_popularity = model.flag("popularity", true);
  if (has_popularity) {
    s.add("popularity", "linear", {s.add("counts", "dense", {}, {{"slots", slots.popularity}})},
          {{"units", size_t{1}}, {"bias", false}, {"init_std", 0.0}});
  }
  Node& head = add_retrieval_layer(s, item, read_retrieval_options(model));
  if (has_popularity) head.set("item_bias", "popularity");
}

// Kang and McAuley (2018), with a softmax as the loss (Klenitskiy and Vasilev 2023). The history and the item's tower
// share the items' vectors.
void sasrec(PresetBuilder& s) {
  Section& model = s.options;
  if (!s.schema().time) model.fail("type", "sasrec learns from the order of events\n  name their time with --time");
  const size_t dim = model.count("embedding_dim", 64, kUnits);
  const Transformer transformer =
      read_transformer(model, {.width = dim, .blocks = 2, .feed_forward = dim, .dropout = 0.1, .causal = true});

  Names entries{s.add("history", "sequence", {}, {{"slots", HistorySlots(s.schema()).history}, {"dim", dim}})};
  if (const Names features = feature_vectors(s, Side::kUser, dim); !features.empty())
    entries = {s.add("described", "add", entries + features)};
  const std::string placed =
      s.add("placed", "positions", entries,
            {{"from", "start"}, {"scale", std::sqrt(static_cast<double>(dim))}, {"dropout", transformer.dropout}});
  s.add("user_vector", "layer_norm", {add_transformer(s, "", placed, transformer)});

  const size_t history = model.count("history", RetrievalOptions().history, {1, kLongestSequence});
  const std::string item = item_vector(s, dim, model.number("id_dropout", 0.3, kFraction));
  add_retrieval_layer(s, item, read_retrieval_options(model, {.temperature = 1, .negatives = 512, .targets = history}));
}

}  // namespace

Node expand_retrieval_preset(std::string_view name, Section& model, const Schema& schema) {
  PresetBuilder s(model, schema);
  name == "sasrec" ? sasrec(s) : two_tower(s);
  return std::move(s.layers);
}

}  // namespace rectool
