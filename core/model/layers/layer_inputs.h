#pragma once

#include <fnmatch.h>

#include <unordered_map>

#include "core/model/layers/layers.h"

// What the types of layers have in common: how they find their inputs, and the options that most of them take.
namespace rectool {

using Term = GraphBuilder::Term;
using LayerTypes = std::vector<Choice<LayerType>>;

LayerTypes interaction_layers();
LayerTypes sequence_layers();
LayerTypes head_layers();

// What any layer may do to its output, in this order.
struct Finish {
  bool batch_norm;
  std::optional<Activation> activation;
  double dropout;

  explicit Finish(Section& options);
  TensorId apply(GraphBuilder& builder, const std::string& name, TensorId x) const;
};

template <LayerType Layer>
TensorId finished(LayerContext& c) {
  const TensorId x = Layer(c);
  return Finish(c.options).apply(c.builder, c.options.name(), x);
}

// If some belong to a sequence, the others are repeated for each of its entries.
std::vector<TensorId> inputs(LayerContext& c, size_t at_least = 1);
// A layer that takes one input sees several side by side.
TensorId joined_input(LayerContext& c);
// Gives the input that sets the shape. The others must be as wide or, if `broadcast`, one wide.
Tensor common_shape(LayerContext& c, const std::vector<TensorId>& ids, bool broadcast);
// Gives the layer that the option `key` names, which must have one row for each of the batch's.
TensorId row_input(LayerContext& c, const char* key, std::string_view advice);
void require_rows(LayerContext& c, const char* key, TensorId x);

size_t read_dim(Section& options);
Initializer read_spread(Section& options);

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

}  // namespace rectool
