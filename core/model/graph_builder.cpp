#include "core/model/graph_builder.h"

#include <cmath>

#include "core/base/error.h"

namespace rectool {
namespace {

// With both bounded, no product of sizes overflows, and a model too large is refused for its bytes.
constexpr size_t kMaxWidth = size_t{1} << 24;
constexpr size_t kMaxTensors = 1 << 15;

}  // namespace

GraphBuilder::GraphBuilder(const Schema& schema) : schema_(schema), claimed_(schema.sparse.size()) {
  graph_.dense_input = add({"the dense input", schema.dense_width(), schema.dense_width()});
  graph_.negative_sample_rate = schema.negative_sample_rate;
  graph_.heads.resize(schema.labels.size());
  for (const std::string& name : schema.tables) graph_.layout.tables.push_back({name});
}

TensorId GraphBuilder::add(Tensor tensor) {
  if (tensor.width > kMaxWidth) {
    throw ConfigError("model: {} would be {} wide, and the limit is {}", quote(tensor.name), with_commas(tensor.width),
                      with_commas(kMaxWidth));
  }
  if (graph_.tensors.size() == kMaxTensors) {
    throw ConfigError("model: the graph has more than the limit of {}", count_of(kMaxTensors, "tensor"));
  }
  graph_.tensors.push_back(std::move(tensor));
  return graph_.tensors.size() - 1;
}

TensorId GraphBuilder::shaped_like(const std::string& name, TensorId input) {
  const Tensor model = tensor(input);
  return add({name, model.width, model.field_dim, model.trainable});
}

TensorId GraphBuilder::parameter(const std::string& name, size_t rows, size_t cols, ParameterRole role,
                                 Initializer initializer) {
  Layout& layout = graph_.layout;
  if (find_named(layout.dense, name)) {
    throw ConfigError("model: two layers would each have a parameter {}\n  rename one of them", quote(name));
  }
  layout.dense.push_back({name, rows, cols, role, initializer, layout.dense_size()});
  return add({name, cols, cols, true, rows, layout.dense.size() - 1});
}

TensorId GraphBuilder::dense(const std::string& name, std::span<const size_t> slots) {
  std::vector<Term> runs;
  size_t total = 0;
  for (const size_t index : slots) {
    const DenseSlot& slot = schema_.dense[index];
    if (runs.empty() || runs.back().a.column + runs.back().width != slot.column) {
      runs.push_back({{graph_.dense_input, slot.column, 0}, std::nullopt, total, 0});
    }
    runs.back().a.width = runs.back().width += slot.dim;
    total += slot.dim;
  }
  if (runs.size() == 1 && total == schema_.dense_width()) return graph_.dense_input;
  return combine(name, std::move(runs), total);
}

// Slots that share a table share its vectors, also across layers. A slot that is embedded twice gets two.
size_t GraphBuilder::claim_segment(const std::string& name, size_t slot, const Embedding& embedding) {
  TableLayout& table = graph_.layout.tables[schema_.sparse[slot].table];
  std::vector<size_t>& claimed = claimed_[slot];
  for (const TableSegment& segment : table.segments) {
    if (segment.dim == embedding.dim && std::ranges::count(claimed, segment.column) == 0) {
      return claimed.emplace_back(segment.column);
    }
  }
  table.segments.push_back({name, table.width(), embedding.dim, embedding.initializer});
  return claimed.emplace_back(table.segments.back().column);
}

TensorId GraphBuilder::embed(const std::string& name, std::span<const size_t> slots, const Embedding& embedding) {
  EmbedOp op{.dim = embedding.dim, .mean = embedding.mean};
  for (const size_t slot : slots) {
    op.lookups.push_back({slot, schema_.sparse[slot].table, claim_segment(name, slot, embedding),
                          embedding.sum_slots ? 0 : op.lookups.size() * op.dim});
  }
  op.output = add({name, op.lookups.back().output_column + op.dim, op.dim, true});
  return append(std::move(op));
}

TensorId GraphBuilder::linear(const std::string& name, TensorId input, size_t units, bool bias, bool relu,
                              std::optional<Initializer> initializer) {
  // Before a ReLU this follows He et al. (2015), or a deep stack would start with no signal. Elsewhere it follows
  // Glorot and Bengio (2010).
  const Initializer spread{.bound = std::sqrt(6 / static_cast<float>(width(input) + (relu ? 0 : units)))};
  LinearOp op{.input = input, .relu = relu};
  op.weight = parameter(name + ".weight", width(input), units, ParameterRole::kWeight, initializer.value_or(spread));
  if (bias) op.bias = parameter(name + ".bias", 1, units, ParameterRole::kBias);
  op.output = add({name, units, units, true});
  return append(op);
}

TensorId GraphBuilder::combine(const std::string& name, std::vector<Term> terms, size_t field_dim) {
  const bool trainable = std::ranges::any_of(terms, [&](const Term& term) {
    return tensor(term.a.tensor).trainable || (term.b && tensor(term.b->tensor).trainable);
  });
  const TensorId output = add({name, terms.back().column + terms.back().width, field_dim, trainable});
  return append(CombineOp{std::move(terms), output});
}

TensorId GraphBuilder::concat(const std::string& name, std::span<const TensorId> inputs) {
  if (inputs.size() == 1) return inputs.front();
  std::vector<Term> terms;
  size_t total = 0;
  for (const TensorId input : inputs) {
    terms.push_back({whole(input), std::nullopt, total, width(input)});
    total += width(input);
  }
  const size_t dim = tensor(inputs.front()).field_dim;
  const bool alike = std::ranges::all_of(inputs, [&](TensorId input) { return tensor(input).field_dim == dim; });
  return combine(name, std::move(terms), alike ? dim : total);
}

TensorId GraphBuilder::activate(const std::string& name, TensorId input, Activation function) {
  return append(ActivateOp{function, input, shaped_like(name, input)});
}

TensorId GraphBuilder::dropout(const std::string& name, TensorId input, double rate) {
  return append(DropoutOp{static_cast<float>(rate), hash_text(name), input, shaped_like(name, input)});
}

TensorId GraphBuilder::batch_norm(const std::string& name, TensorId input) {
  const size_t units = width(input);
  return append(BatchNormOp{
      .input = input,
      .gain = parameter(name + ".gain", 1, units, ParameterRole::kBias, {.center = 1}),
      .shift = parameter(name + ".shift", 1, units, ParameterRole::kBias),
      .running_mean = parameter(name + ".mean", 1, units, ParameterRole::kStatistic),
      .running_variance = parameter(name + ".variance", 1, units, ParameterRole::kStatistic, {.center = 1}),
      .batch_moments = add({.name = name + ".moments", .width = units, .field_dim = units, .fixed_rows = 2}),
      .output = add({name, units, tensor(input).field_dim, true})});
}

TensorId GraphBuilder::interact(const std::string& name, TensorId input, bool summed) {
  const Tensor x = tensor(input);
  const size_t fields = x.width / x.field_dim;
  const size_t units = summed ? 1 : fields * (fields - 1) / 2;
  return append(InteractOp{summed, x.field_dim, input, add({name, units, units, x.trainable})});
}

TensorId GraphBuilder::head(const std::string& name, TensorId input, size_t label, LossKind loss, double weight) {
  const size_t units = width(input);
  graph_.heads[label] = {add({name, units, units}), add({name + ".loss", 1, 1})};
  const TensorId input_gradient = add({name + ".gradient", units, units});
  graph_.operators.emplace_back(
      HeadOp{loss, label, static_cast<float>(weight), input, input_gradient, graph_.heads[label]});
  return graph_.heads[label].predictions;
}

}  // namespace rectool
