// The layers that multiply features with each other.
#include "core/model/layers/layer_inputs.h"

namespace rectool {
namespace {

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

}  // namespace

LayerTypes interaction_layers() {
  return {{"fm", finished<interaction<true>>}, {"dot", finished<interaction<false>>}, {"cross", finished<cross>}};
}

}  // namespace rectool
