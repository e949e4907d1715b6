// The layers that multiply features with each other.
#include "core/model/layers/layer_inputs.h"

namespace rectool {
namespace {

TensorId fields_input(LayerContext& c) {
  const TensorId x = joined_input(c);
  if (c.builder.tensor(x).field_dim == c.builder.width(x)) {
    c.options.fail("input", "expected two or more vectors of one dimension, such as the embeddings of several slots");
  }
  return x;
}

template <bool Summed>
TensorId interaction(LayerContext& c) {
  return c.builder.interact(c.options.name(), fields_input(c), Summed);
}

// Each field has a vector for each field, and a pair multiplies those that are meant for each other (Juan et al. 2016).
// After a transpose these lie in the same columns.
TensorId ffm(LayerContext& c) {
  const TensorId x = fields_input(c);
  const size_t dim = c.builder.tensor(x).field_dim;
  const size_t fields = c.builder.width(x) / dim;
  if (dim % fields != 0)
    c.options.fail("input", "has {} fields, so their dim must be a multiple of that, not {}", fields, dim);
  const TensorId partners = c.builder.transpose(c.options.name() + ".partners", x, dim / fields);
  std::vector<Term> terms;
  for (size_t field = 0; field + 1 < fields; ++field) {
    const size_t skipped = (field + 1) * (dim / fields);
    const size_t column = field * dim + skipped;
    terms.push_back({{x, column, dim - skipped}, Slice{partners, column, dim - skipped}, 0, 1});
  }
  return c.builder.combine(c.options.name(), std::move(terms), 1);
}

// The compressed interaction network (Lian et al. 2018). It treats each dimension of the fields' vectors alike, so the
// dimensions become the entries of a sequence, and a level is a linear layer on the products of their columns.
TensorId cin(LayerContext& c) {
  GraphBuilder& builder = c.builder;
  const TensorId fields = fields_input(c);
  require_rows(c, "input", fields);
  c.options.require("units");
  const std::vector<size_t> units = c.options.counts("units", {}, kUnits);
  if (units.empty()) c.options.fail("units", "must not be empty");
  const TensorId x0 = builder.split_fields(c.options.name() + ".entries",
                                           builder.transpose(c.options.name() + ".transposed", fields, 1));
  TensorId x = x0;
  std::vector<TensorId> sums;
  for (size_t level = 0; level < units.size(); ++level) {
    const std::string name = fmt::format("{}.{}", c.options.name(), level);
    const size_t width = builder.width(x);
    std::vector<Term> products;
    for (size_t field = 0; field < builder.width(x0); ++field)
      products.push_back({builder.whole(x), Slice{x0, field, 1}, field * width, width});
    x = builder.linear(name, builder.combine(name + ".products", std::move(products), width), units[level], false);
    sums.push_back(builder.move_rows(name + ".sum", x, MoveRowsOp::Kind::kSum, *builder.tensor(x).sequence));
  }
  return builder.concat(c.options.name(), sums);
}

// Both inputs are cut into as many parts as there are heads, and it sums a' W b over those (Mao et al. 2023).
TensorId bilinear(LayerContext& c) {
  GraphBuilder& builder = c.builder;
  const std::vector<TensorId> ids = inputs(c, 2);
  if (ids.size() > 2) c.options.fail("input", "expected 2 inputs, found {}", ids.size());
  const size_t heads = c.options.count("heads", 1, {1, 1000});
  if (builder.width(ids[0]) % heads != 0 || builder.width(ids[1]) % heads != 0)
    c.options.fail("heads", "must divide the inputs' widths, {} and {}", builder.width(ids[0]), builder.width(ids[1]));
  const size_t first = builder.width(ids[0]) / heads;
  const size_t second = builder.width(ids[1]) / heads;
  std::vector<Term> terms;
  for (size_t head = 0; head < heads; ++head) {
    const std::string name = fmt::format("{}.{}", c.options.name(), head);
    const TensorId part = builder.combine(name + ".part", {{{ids[0], head * first, first}, {}, 0, first}}, first);
    terms.push_back({builder.whole(builder.linear(name, part, second, false, false, Initializer())),
                     Slice{ids[1], head * second, second}, 0, 1});
  }
  return builder.combine(c.options.name(), std::move(terms), 1);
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
  return {{"fm", finished<interaction<true>>},
          {"dot", finished<interaction<false>>},
          {"ffm", finished<ffm>},
          {"cin", finished<cin>},
          {"bilinear", finished<bilinear>},
          {"cross", finished<cross>}};
}

}  // namespace rectool
