#include "core/model/presets/two_tower.h"

#include "core/data/events/tower_inputs.h"
#include "core/model/presets/sketch.h"

namespace rectool {
namespace {

// Gives a vector for each kind of feature that the side has.
Names feature_vectors(Sketch& s, Side side, size_t dim) {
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
std::string id_vector(Sketch& s, Side side, size_t dim, double dropout) {
  const std::string name = s.add(fmt::format("{}_id", name_of(side)), "embedding", {},
                                 {{"slots", s.schema().id_column(side)}, {"dim", dim}});
  return dropout > 0 ? s.add(name + "_dropout", "dropout", {name}, {{"rate", dropout}, {"fields", true}}) : name;
}

std::string pooled_items(Sketch& s, const std::string& name, const std::string& slot, size_t dim) {
  return s.add(name, "normalize",
               {s.add(name + "_mean", "embedding", {}, {{"slots", slot}, {"dim", dim}, {"pooling", "mean"}})});
}

}  // namespace

Node expand_two_tower(Section& model, const Schema& schema) {
  Sketch s(model, schema);
  const HistorySlots slots(schema);
  const size_t dim = model.count("embedding_dim", 64, kUnits);
  const double id_dropout = model.number("id_dropout", 0.3, kFraction);

  Names user{id_vector(s, Side::kUser, dim, id_dropout), pooled_items(s, "history", slots.history, dim)};
  if (const double weight = model.number("latest_weight", schema.time ? 0.3 : 0, kNonNegative); weight > 0) {
    user.push_back(pooled_items(s, "latest", slots.latest, dim));
    s.layers.child(user.back()).set("length", weight);
  }
  s.add("user_vector", "normalize", {s.add("user_sum", "add", user + feature_vectors(s, Side::kUser, dim))});

  const Names features = feature_vectors(s, Side::kItem, dim);
  const Names item = Names{id_vector(s, Side::kItem, dim, features.empty() ? 0 : id_dropout)} + features;
  s.add("item_vector", "normalize", {item.size() > 1 ? s.add("item_sum", "add", item) : item.front()});

  const bool has_popularity = model.flag("popularity", true);
  if (has_popularity) {
    s.add("popularity", "linear", {s.add("counts", "dense", {}, {{"slots", slots.popularity}})},
          {{"units", size_t{1}}, {"bias", false}, {"init_std", 0.0}});
  }
  Node& head = s.layers.child(s.add("output", "retrieval", {}, {{"user", "user_vector"}, {"item", "item_vector"}}));
  if (has_popularity) head.set("item_bias", "popularity");
  const RetrievalOptions options = read_retrieval_options(model);
  head.set("temperature", options.temperature);
  head.set("negatives", options.negatives);
  head.set("history", options.history);
  head.set("targets", options.targets);
  return std::move(s.layers);
}

}  // namespace rectool
