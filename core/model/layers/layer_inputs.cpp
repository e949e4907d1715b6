#include "core/model/layers/layer_inputs.h"

#include <array>
#include <cmath>

namespace rectool {
namespace {

constexpr double kEmbeddingStd = 0.01;

constexpr std::array<Choice<std::optional<Activation>>, 7> kActivations{{{"none", std::nullopt},
                                                                         {"relu", Activation::kRelu},
                                                                         {"gelu", Activation::kGelu},
                                                                         {"silu", Activation::kSilu},
                                                                         {"sigmoid", Activation::kSigmoid},
                                                                         {"tanh", Activation::kTanh},
                                                                         {"softmax", Activation::kSoftmax}}};

}  // namespace

Finish::Finish(Section& options)
    : batch_norm(options.has("batch_norm") && options.flag("batch_norm", false)),
      activation(options.has("activation") ? options.choice("activation", kActivations).value : std::nullopt),
      dropout(options.number("dropout", kFraction).value_or(0)) {}

TensorId Finish::apply(GraphBuilder& builder, const std::string& name, TensorId x) const {
  if (batch_norm) x = builder.batch_norm(name + ".norm", x);
  if (activation) x = builder.activate(name + ".activation", x, *activation);
  return dropout > 0 ? builder.dropout(name + ".dropout", x, dropout) : x;
}

std::vector<TensorId> inputs(LayerContext& c, size_t at_least) {
  c.options.require("input", "name a layer or a dense slot, or list several");
  std::vector<TensorId> ids;
  for (const std::string& name : c.options.names("input")) ids.push_back(c.resolve("input", name));
  if (ids.size() < at_least) c.options.fail("input", "expected at least {}", count_of(at_least, "input"));
  const auto sequence_of = [&](TensorId id) { return c.builder.tensor(id).sequence; };
  const std::optional<size_t> sequence = sequence_of(std::ranges::max(ids, {}, sequence_of));
  for (TensorId& id : ids) {
    if (sequence && !sequence_of(id))
      id = c.builder.move_rows(c.builder.tensor(id).name + ".repeated", id, MoveRowsOp::Kind::kRepeat, *sequence);
  }
  return ids;
}

TensorId joined_input(LayerContext& c) { return c.builder.concat(c.options.name() + ".input", inputs(c)); }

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

void require_rows(LayerContext& c, const char* key, TensorId x) {
  if (c.builder.tensor(x).sequence) c.options.fail(key, "is a sequence\n  pass it through a layer of type pool");
}

TensorId row_input(LayerContext& c, const char* key, std::string_view advice) {
  c.options.require(key, advice);
  const TensorId x = c.resolve(key, *c.options.text(key));
  require_rows(c, key, x);
  return x;
}

size_t read_dim(Section& options) {
  options.require("dim");
  return options.count("dim", 0, kUnits);
}

Initializer read_spread(Section& options) {
  return {.bound = static_cast<float>(std::sqrt(3.0) * options.number("init_std", kEmbeddingStd, {.high = 1e6}))};
}

}  // namespace rectool
