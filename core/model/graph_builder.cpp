#include "core/model/graph_builder.h"

#include <cmath>
#include <set>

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
  for (const DenseSlot& slot : schema.dense) {
    quantile_columns_.push_back(graph_.quantile_columns.size());
    if (slot.by_quantiles && slot.edges.empty()) throw std::logic_error("a slot's edges have not been fitted");
    if (slot.by_quantiles) graph_.quantile_columns.push_back({slot.column, slot.edges});
  }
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

TensorId GraphBuilder::add_beside(TensorId input, Tensor tensor) {
  tensor.sequence = graph_.tensors[input].sequence;
  return add(std::move(tensor));
}

TensorId GraphBuilder::shaped_like(const std::string& name, TensorId input) {
  const Tensor model = tensor(input);
  return add_beside(input, {name, model.width, model.field_dim, model.trainable});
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
  graph_.tensors[op.output].sequence = embedding.sequence;
  return append(std::move(op));
}

TensorId GraphBuilder::embed_numbers(const std::string& name, std::span<const size_t> slots,
                                     const Embedding& embedding) {
  EmbedNumbersOp op;
  for (const size_t index : slots) {
    const DenseSlot& slot = schema_.dense[index];
    const TensorId vectors = parameter(name + "." + slot.name, slot.edges.size() + 1, embedding.dim,
                                       ParameterRole::kWeight, embedding.initializer);
    op.lookups.push_back(
        {quantile_columns_[index], vectors, embedding.sum_slots ? 0 : op.lookups.size() * embedding.dim});
  }
  op.output = add({name, op.lookups.back().output_column + embedding.dim, embedding.dim, true});
  return append(std::move(op));
}

TensorId GraphBuilder::embed_pairs(const std::string& name, std::span<const size_t> slots, const Embedding& embedding) {
  const EmbedOp::Lookup lookup{.slot = schema_.sparse.size() + graph_.pair_sets.size(),
                               .table = graph_.layout.tables.size()};
  PairSet& set = graph_.pair_sets.emplace_back(PairSet{{slots.begin(), slots.end()}});
  for (const size_t slot : slots) set.tables.push_back(schema_.sparse[slot].table);
  graph_.layout.tables.push_back({name, {{name, 0, embedding.dim, embedding.initializer}}});
  return append(
      EmbedOp{.lookups = {lookup}, .dim = embedding.dim, .output = add({name, embedding.dim, embedding.dim, true})});
}

TensorId GraphBuilder::bag_pairs(const std::string& name, EmbedOp bags) {
  for (size_t i = 0; i < bags.lookups.size(); ++i) bags.lookups[i].output_column = i * bags.dim;
  bags.output = add({name + ".sums", bags.lookups.size() * bags.dim, bags.dim, true});
  const TensorId squares = shaped_like(name + ".squares", bags.output);
  return append(BagPairsOp{std::move(bags), squares, add({name, 1, 1, true})});
}

TensorId GraphBuilder::linear(const std::string& name, TensorId input, size_t units, bool bias, bool relu,
                              std::optional<Initializer> initializer) {
  // Before a ReLU this follows He et al. (2015), or a deep stack would start with no signal. Elsewhere it follows
  // Glorot and Bengio (2010).
  const Initializer spread{.bound = std::sqrt(6 / static_cast<float>(width(input) + (relu ? 0 : units)))};
  LinearOp op{.input = input, .relu = relu};
  op.weight = parameter(name + ".weight", width(input), units, ParameterRole::kWeight, initializer.value_or(spread));
  if (bias) op.bias = parameter(name + ".bias", 1, units, ParameterRole::kBias);
  op.output = add_beside(input, {name, units, units, true});
  return append(op);
}

TensorId GraphBuilder::combine(const std::string& name, std::vector<Term> terms, size_t field_dim) {
  const bool trainable = std::ranges::any_of(terms, [&](const Term& term) {
    return tensor(term.a.tensor).trainable || (term.b && tensor(term.b->tensor).trainable);
  });
  const TensorId first = terms.front().a.tensor;
  const auto has_other_rows = [&](TensorId id) {
    return !graph_.tensors[id].fixed_rows && graph_.tensors[id].sequence != graph_.tensors[first].sequence;
  };
  for (const Term& term : terms) {
    if (has_other_rows(term.a.tensor) || (term.b && has_other_rows(term.b->tensor))) {
      throw ConfigError(
          "model: the inputs of {} belong to different sequences\n  pool one of them, or give its slot `aligned_with`",
          quote(name));
    }
  }
  const TensorId output = add_beside(first, {name, terms.back().column + terms.back().width, field_dim, trainable});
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

TensorId GraphBuilder::dropout(const std::string& name, TensorId input, double rate, bool whole_fields) {
  const size_t fields = width(input) / tensor(input).field_dim;
  const auto factors = whole_fields ? std::optional(add_beside(input, {name + ".factors", fields, 1})) : std::nullopt;
  return append(DropoutOp{static_cast<float>(rate), hash_text(name), factors, input, shaped_like(name, input)});
}

TensorId GraphBuilder::batch_norm(const std::string& name, TensorId input) {
  if (tensor(input).sequence)
    throw ConfigError("model: {}: batch_norm does not apply to a sequence\n  use layer_norm", quote(name));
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
  return append(InteractOp{summed, x.field_dim, input, add_beside(input, {name, units, units, x.trainable})});
}

TensorId GraphBuilder::layer_norm(const std::string& name, TensorId input) {
  const size_t units = width(input);
  return append(LayerNormOp{input, parameter(name + ".gain", 1, units, ParameterRole::kBias, {.center = 1}),
                            parameter(name + ".shift", 1, units, ParameterRole::kBias),
                            add_beside(input, {name, units, tensor(input).field_dim, true})});
}

TensorId GraphBuilder::transpose(const std::string& name, TensorId input, size_t block) {
  const Tensor x = tensor(input);
  const FieldTranspose grid{x.width / x.field_dim, x.field_dim, block};
  return append(TransposeOp{grid, input, add_beside(input, {name, x.width, grid.inverse().dim, x.trainable})});
}

size_t GraphBuilder::find_sequence(const Sequence& sequence) {
  const size_t place = std::ranges::find(graph_.sequences, sequence) - graph_.sequences.begin();
  if (place == graph_.sequences.size()) graph_.sequences.push_back(sequence);
  return place;
}

TensorId GraphBuilder::move_rows(const std::string& name, TensorId input, MoveRowsOp::Kind kind, size_t sequence) {
  using enum MoveRowsOp::Kind;
  const TensorId output = shaped_like(name, input);
  const bool pools = kind == kSum || kind == kMean || kind == kLast;
  graph_.tensors[output].sequence = pools ? std::nullopt : std::optional(sequence);
  return append(MoveRowsOp{kind, sequence, input, output});
}

TensorId GraphBuilder::split_fields(const std::string& name, TensorId input) {
  const Tensor x = tensor(input);
  const size_t fields = x.width / x.field_dim;
  const TensorId output = add({name, x.field_dim, x.field_dim, x.trainable});
  graph_.tensors[output].sequence = find_sequence({Sequence::Kind::kFields, fields, fields});
  return append(ReshapeOp{fields, true, input, output});
}

TensorId GraphBuilder::flatten(const std::string& name, TensorId input) {
  const Tensor x = tensor(input);
  const size_t fields = graph_.sequences[*x.sequence].source;
  return append(ReshapeOp{fields, false, input, add({name, fields * x.width, x.width, x.trainable})});
}

TensorId GraphBuilder::positions(const std::string& name, size_t sequence, size_t dim, bool from_end,
                                 Initializer initializer) {
  const TensorId vectors =
      parameter(name + ".weight", graph_.sequences[sequence].longest, dim, ParameterRole::kWeight, initializer);
  const TensorId output = add({.name = name, .width = dim, .field_dim = dim, .trainable = true, .sequence = sequence});
  return append(PositionsOp{sequence, from_end, vectors, output});
}

TensorId GraphBuilder::segment_softmax(const std::string& name, TensorId input) {
  return append(SegmentSoftmaxOp{*tensor(input).sequence, input, shaped_like(name, input)});
}

TensorId GraphBuilder::attention(const std::string& name, AttentionOp op) {
  const size_t units = width(op.input) / 3;
  op.sequence = *tensor(op.input).sequence;
  op.output = add_beside(op.input, {name, units, units, true});
  return append(op);
}

TensorId GraphBuilder::rescale(const std::string& name, TensorId input, double scale, double shift) {
  if (scale == 1 && shift == 0) return input;
  return append(RescaleOp{static_cast<float>(scale), static_cast<float>(shift), input, shaped_like(name, input)});
}

TensorId GraphBuilder::scaled_copy(const std::string& name, TensorId input, double scale) {
  return append(RescaleOp{static_cast<float>(scale), 0, input, shaped_like(name, input)});
}

TensorId GraphBuilder::unit_length(const std::string& name, TensorId input) {
  const TensorId squares = combine(name + ".squares", {{whole(input), whole(input), 0, 1}}, 1);
  const TensorId factor = activate(name + ".factor", squares, Activation::kInverseRoot);
  return combine(name, {{whole(input), whole(factor), 0, width(input)}}, width(input));
}

HeadOutputs GraphBuilder::add_head(const std::string& name, TensorId input, HeadOp op) {
  const Label& label = schema_.labels[op.label];
  const size_t units = width(input);
  op.input = rescale(name + ".rescaled", input, label.scale, label.center);
  op.outputs = {add({name, units, units}), add({name + ".loss", 1, 1})};
  op.input_gradient = add({name + ".gradient", units, units});
  graph_.operators.emplace_back(op);
  return op.outputs;
}

TensorId GraphBuilder::head(const std::string& name, std::span<const TensorId> members, size_t label, LossKind loss,
                            double weight) {
  // A number's error counts in its standard deviations, so its unit changes no gradient.
  const double scale = schema_.labels[label].scale;
  HeadOp op{.loss = loss, .label = label, .weight = static_cast<float>(weight / scale / scale)};
  TensorId input = members.front();
  if (members.size() > 1) {
    op.role = HeadRole::kLearns;
    std::vector<Term> terms;
    std::set<TensorId> learning;
    for (const TensorId member : members) {
      if (learning.insert(member).second) add_head(tensor(member).name + ".head", member, op);
      terms.push_back({whole(member), std::nullopt, 0, width(member)});
    }
    op.role = HeadRole::kScores;
    const TensorId sum = combine(name + ".sum", std::move(terms), width(input));
    graph_.tensors[sum].trainable = false;  // No gradient comes back this way.
    input = rescale(name + ".mean", sum, 1 / static_cast<double>(members.size()), 0);
  }
  graph_.heads[label] = add_head(name, input, op);
  return graph_.heads[label].predictions;
}

}  // namespace rectool
