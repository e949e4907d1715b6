#include "core/onnx/onnx_export.h"

#include <nlohmann/json.hpp>
#include <numeric>
#include <set>

#include "core/checkpoint/tensors.h"
#include "core/data/events/tower_inputs.h"
#include "core/model/operators.h"
#include "core/model/pair_encoder.h"
#include "core/onnx/onnx_table.h"
#include "core/onnx/padded_sequence.h"

namespace rectool {
namespace {

// Says each operator's forward pass, outside training, in ONNX's.
class OnnxExporter {
 public:
  using Value = OnnxGraph::Value;

  // Only the slots that are named get inputs.
  OnnxExporter(const ModelFiles& tensors, const Graph& graph, const Schema& schema, const std::set<std::string>& inputs,
               OnnxGraph& onnx)
      : graph_(graph), schema_(schema), g_(onnx), values_(graph.tensors.size()) {
    std::map<size_t, OnnxTable> tables;
    const auto table = [&](size_t index) -> const OnnxTable& {
      const TableLayout& layout = graph.layout.tables[index];
      if (!tables.contains(index)) tables.try_emplace(index, onnx, read_weights(tensors, layout), layout.width());
      return tables.at(index);
    };
    for (const SparseSlot& slot : schema.sparse)
      slots_.push_back(inputs.contains(slot.name) ? add_slot(slot, table(slot.table)) : Pooled());
    for (size_t set = 0; set < graph.pair_sets.size(); ++set)
      add_pairs(graph.pair_sets[set], table(schema.tables.size() + set));
    add_dense_input(inputs);
    for (TensorId id = 0; id < graph.tensors.size(); ++id) {
      if (!graph.tensors[id].parameter) continue;
      const DenseParameter& parameter = graph.layout.dense[*graph.tensors[id].parameter];
      const std::vector<float> weights = read_dense_weights(tensors.rest, parameter);
      values_[id] = g_.constant(OnnxGraph::kFloat, shape({parameter.rows, parameter.cols}),
                                OnnxGraph::bytes_of(std::span(weights)));
    }
  }

  // An item's bias is the last number of its exported vector, so the user's ends in a 1.
  void add_user_vector(const RetrievalHead& head) {
    Value vector = values_[head.user];
    if (head.item_bias) vector = g_.node("Concat", {vector, for_each_row(g_.scalar(1), 1)}, {{"axis", 1}});
    g_.output("user_vector", vector, {kRows, graph_.tensors[head.user].width + (head.item_bias ? 1 : 0)});
  }

  void operator()(const EmbedOp& op) {
    std::vector<std::pair<size_t, Value>> parts;
    for (const EmbedOp::Lookup& lookup : op.lookups) {
      const Pooled& slot = slots_[lookup.slot];
      const size_t width = graph_.layout.tables[lookup.table].width();
      const Value rows = graph_.tensors[op.output].sequence ? with_width(slot.entries, width) : slot.sums;
      Value vector = columns(rows, lookup.table_column, op.dim, width);
      if (op.mean) vector = g_.node("Div", {vector, g_.node("Max", {to_float(slot.counts), g_.scalar(1)})});
      parts.emplace_back(lookup.output_column, vector);
    }
    values_[op.output] = join(parts);
  }

  void operator()(const EmbedNumbersOp& op) {
    std::vector<std::pair<size_t, Value>> parts;
    for (const EmbedNumbersOp::Lookup& lookup : op.lookups) {
      parts.emplace_back(lookup.output_column,
                         g_.node("MatMul", {edge_factors_[lookup.quantile_column], values_[lookup.vectors]}));
    }
    values_[op.output] = join(parts);
  }

  void operator()(const BagPairsOp& op) {
    std::vector<std::pair<size_t, Value>> parts;
    for (const EmbedOp::Lookup& lookup : op.sums.lookups) {
      const Value vectors =
          g_.node("Slice", {slots_[lookup.slot].entries, g_.integers(shape({lookup.table_column})),
                            g_.integers(shape({lookup.table_column + op.sums.dim})), g_.integers({2})});
      parts.emplace_back(0, twice_the_pairs(vectors));
    }
    values_[op.output] = g_.node("Mul", {sum_along_row(join(parts), 1), g_.scalar(0.5F)});
  }

  void operator()(const RescaleOp& op) {
    values_[op.output] =
        g_.node("Add", {g_.node("Mul", {values_[op.input], g_.scalar(op.scale)}), g_.scalar(op.shift)});
  }

  void operator()(const LinearOp& op) {
    Value y = g_.node("MatMul", {values_[op.input], values_[op.weight]});
    if (op.bias) y = g_.node("Add", {y, values_[*op.bias]});
    values_[op.output] = op.relu ? g_.node("Relu", {y}) : y;
  }

  void operator()(const CombineOp& op) {
    std::vector<std::pair<size_t, Value>> parts;
    for (const CombineOp::Term& term : op.terms) {
      const Slice b = term.b.value_or(term.a);
      Value product = term.b ? g_.node("Mul", {value_of(term.a), value_of(b)}) : value_of(term.a);
      const size_t width = std::max(term.a.width, b.width);
      if (width > term.width) product = sum_along_row(product, 1);
      if (width < term.width || (graph_.tensors[term.a.tensor].fixed_rows && graph_.tensors[b.tensor].fixed_rows))
        product = for_each_row(product, term.width, graph_.tensors[op.output].sequence);
      parts.emplace_back(term.column, product);
    }
    values_[op.output] = join(parts);
  }

  void operator()(const ActivateOp& op) { values_[op.output] = activate(op.function, values_[op.input]); }

  void operator()(const DropoutOp& op) { values_[op.output] = values_[op.input]; }

  void operator()(const BatchNormOp& op) {
    const Value deviation =
        g_.node("Sqrt", {g_.node("Add", {values_[op.running_variance], g_.scalar(Normalization::kEpsilon)})});
    const Value centered = g_.node("Sub", {values_[op.input], values_[op.running_mean]});
    values_[op.output] =
        g_.node("Add", {g_.node("Mul", {centered, g_.node("Div", {values_[op.gain], deviation})}), values_[op.shift]});
  }

  void operator()(const LayerNormOp& op) {
    const Value share = g_.scalar(1 / static_cast<float>(graph_.tensors[op.input].width));
    const auto mean = [&](const Value& x) { return g_.node("Mul", {sum_along_row(x, 1), share}); };
    const Value centered = g_.node("Sub", {values_[op.input], mean(values_[op.input])});
    const Value variance = mean(g_.node("Mul", {centered, centered}));
    const Value standard =
        g_.node("Div", {centered, g_.node("Sqrt", {g_.node("Add", {variance, g_.scalar(Normalization::kEpsilon)})})});
    values_[op.output] = g_.node("Add", {g_.node("Mul", {standard, values_[op.gain]}), values_[op.shift]});
  }

  void operator()(const TransposeOp& op) {
    OnnxGraph::Shape sources;
    for (size_t column = 0; column < graph_.tensors[op.output].width; ++column)
      sources.push_back(static_cast<int64_t>(op.transpose.source(column)));
    values_[op.output] = g_.node("Gather", {values_[op.input], g_.integers(sources)}, {{"axis", 1}});
  }

  void operator()(const MoveRowsOp& op) {
    const size_t index = op.kind == MoveRowsOp::Kind::kExtend ? graph_.sequences[op.sequence].source : op.sequence;
    values_[op.output] = sequence(index).move(op.kind, values_[op.input], graph_.tensors[op.input].width);
  }

  void operator()(const ReshapeOp& op) {
    values_[op.output] = with_width(values_[op.input], graph_.tensors[op.output].width);
  }

  void operator()(const PositionsOp& op) {
    const Value places = sequence(op.sequence).places(op.from_end, graph_.sequences[op.sequence].longest);
    values_[op.output] = g_.node("Gather", {values_[op.vectors], places});
  }

  void operator()(const SegmentSoftmaxOp& op) { values_[op.output] = sequence(op.sequence).softmax(values_[op.input]); }

  void operator()(const AttentionOp& op) {
    values_[op.output] = sequence(op.sequence).attend(op, values_[op.input], graph_.tensors[op.output].width);
  }

  void operator()(const InteractOp& op) {
    const size_t count = graph_.tensors[op.input].width / op.dim;
    const Value fields = g_.node("Reshape", {values_[op.input], g_.integers(shape({0, count, op.dim}))});
    if (op.summed) {
      values_[op.output] = g_.node("Mul", {sum_along_row(twice_the_pairs(fields), 1), g_.scalar(0.5F)});
      return;
    }
    OnnxGraph::Shape pairs;
    for (size_t i = 0; i < count; ++i) {
      for (size_t j = i + 1; j < count; ++j) pairs.push_back(static_cast<int64_t>(i * count + j));
    }
    const Value dots = g_.node("Flatten", {g_.node("MatMul", {fields, g_.transpose(fields, {0, 2, 1})})});
    values_[op.output] = g_.node("Gather", {dots, g_.integers(pairs)}, {{"axis", 1}});
  }

  void operator()(const HeadOp& op) {
    if (op.role == HeadRole::kLearns) return;
    const Label& label = schema_.labels[op.label];
    Value p = values_[op.input];
    if (op.loss == LossKind::kLogistic) p = g_.node("Sigmoid", {p});
    if (op.loss == LossKind::kSoftmax) p = g_.node("Softmax", {p});
    if (graph_.negative_sample_rate < 1) {
      const Value kept = g_.node("Mul", {p, g_.scalar(static_cast<float>(graph_.negative_sample_rate))});
      p = g_.node("Div", {kept, g_.node("Add", {kept, g_.node("Sub", {g_.scalar(1), p})})});
    }
    const size_t width = label.outputs() - label.first_score();
    g_.output("score/" + label.name, columns(p, label.first_score(), width, label.outputs()), {kRows, width});
  }

 private:
  static constexpr const char* kRows = "rows";

  struct Pooled {
    Value entries;  // whole rows of the table, times their factors
    Value sums;
    Value counts;  // as a column
    Value keys;
  };

  static OnnxGraph::Shape shape(std::initializer_list<size_t> lengths) { return {lengths.begin(), lengths.end()}; }

  const PaddedSequence& sequence(size_t index) {
    if (const auto found = sequences_.find(index); found != sequences_.end()) return found->second;
    const size_t source = graph_.sequences[index].source;
    const auto make = [&]() -> PaddedSequence {
      if (graph_.sequences[index].kind == Sequence::Kind::kExtended) return sequence(source).extended();
      if (graph_.sequences[index].kind == Sequence::Kind::kFields)
        return {g_, for_each_row(g_.integer(static_cast<int64_t>(source)), 1), g_.integers(shape({source}))};
      // A layer may use an aligned slot without the one that it is aligned with.
      size_t slot = 0;
      while (slots_[slot].keys.empty() || schema_.leader_of(slot) != source) ++slot;
      return {g_, slots_[slot].counts, g_.node("Gather", {g_.node("Shape", {slots_[slot].keys}), g_.integers({1})})};
    };
    return sequences_.emplace(index, make()).first->second;
  }

  Value with_width(const Value& x, size_t width) {
    return g_.node("Reshape", {x, g_.integers({-1, static_cast<int64_t>(width)})});
  }

  Value activate(Activation function, const Value& x) {
    switch (function) {
      case Activation::kRelu: return g_.node("Relu", {x});
      case Activation::kSigmoid: return g_.node("Sigmoid", {x});
      case Activation::kTanh: return g_.node("Tanh", {x});
      case Activation::kSoftmax: return g_.node("Softmax", {x});
      case Activation::kSilu: return g_.node("Mul", {x, g_.node("Sigmoid", {x})});
      case Activation::kInverseRoot:
        return g_.node("Reciprocal", {g_.node("Sqrt", {g_.node("Add", {x, g_.scalar(kRootEpsilon)})})});
      case Activation::kGelu: break;
    }
    const Value error_function = g_.node("Erf", {g_.node("Mul", {x, g_.scalar(kInverseRootOfTwo)})});
    return g_.node("Mul", {g_.node("Mul", {x, g_.scalar(0.5F)}), g_.node("Add", {error_function, g_.scalar(1)})});
  }

  Value for_each_row(const Value& x, size_t width, std::optional<size_t> of_sequence = {}) {
    const Value rows = of_sequence ? sequence(*of_sequence).all_entries()
                                   : g_.node("Gather", {g_.node("Shape", {any_input_}), g_.integers({0})});
    return g_.node("Expand", {x, g_.node("Concat", {rows, g_.integers(shape({width}))}, {{"axis", 0}})});
  }

  Value sum_along_row(const Value& x, int64_t keep_axis) {
    return g_.node("ReduceSum", {x, g_.integers({1})}, {{"keepdims", keep_axis}});
  }

  // For vectors of [rows, n, dim], it gives twice the sum of the products of all their pairs, [rows, dim].
  Value twice_the_pairs(const Value& vectors) {
    const Value total = sum_along_row(vectors, 0);
    return g_.node("Sub", {g_.node("Mul", {total, total}), sum_along_row(g_.node("Mul", {vectors, vectors}), 0)});
  }

  Value row_of(const std::vector<float>& numbers) {
    return g_.constant(OnnxGraph::kFloat, shape({numbers.size()}), OnnxGraph::bytes_of(std::span(numbers)));
  }

  // It does what NumberEncoder does, and returns the rank. NaN is a missing number.
  Value place_among_edges(const Value& x, std::vector<float> edges) {
    std::vector<float> indices(edges.size() + 1);
    std::iota(indices.begin(), indices.end(), 0.0F);
    const float last = indices.back() - 1;
    Value place = g_.node("Mul", {x, g_.scalar(0)});
    if (edges.size() > 1) {
      std::vector<float> gaps;
      for (size_t i = 1; i < edges.size(); ++i) gaps.push_back(edges[i] - edges[i - 1]);
      edges.pop_back();
      const Value shares = g_.node("Div", {g_.node("Sub", {x, row_of(edges)}), row_of(gaps)});
      place = sum_along_row(g_.node("Clip", {shares, g_.scalar(0), g_.scalar(1)}), 1);
    }
    const Value is_missing = g_.node("IsNaN", {x});
    const Value distances =
        g_.node("Sub", {g_.node("Where", {is_missing, g_.scalar(last + 1), place}), row_of(indices)});
    edge_factors_.push_back(g_.node("Relu", {g_.node("Sub", {g_.scalar(1), g_.node("Abs", {distances})})}));
    const Value rank = g_.node("Sub", {g_.node("Mul", {place, g_.scalar(2 / std::max(last, 1.0F))}), g_.scalar(1)});
    return g_.node("Where", {is_missing, g_.scalar(0), rank});
  }

  Value to_float(const Value& value) { return g_.node("Cast", {value}, {{"to", OnnxGraph::kFloat}}); }

  Value columns(const Value& value, size_t first, size_t count, size_t width) {
    if (count == width) return value;
    return g_.node("Slice",
                   {value, g_.integers(shape({first})), g_.integers(shape({first + count})), g_.integers({1})});
  }

  Value value_of(const Slice& slice) {
    return columns(values_[slice.tensor], slice.column, slice.width, graph_.tensors[slice.tensor].width);
  }

  // Side by side, but neighbours that start in the same column are added.
  Value join(const std::vector<std::pair<size_t, Value>>& parts) {
    std::vector<Value> sums;
    for (size_t i = 0; i < parts.size(); ++i) {
      if (i > 0 && parts[i].first == parts[i - 1].first) {
        sums.back() = g_.node("Add", {sums.back(), parts[i].second});
      } else {
        sums.push_back(parts[i].second);
      }
    }
    return sums.size() == 1 ? sums.front() : g_.node("Concat", sums, {{"axis", 1}});
  }

  Pooled add_slot(const SparseSlot& slot, const OnnxTable& table) {
    const std::vector<OnnxGraph::Dimension> padded{
        kRows, "longest/" + (slot.aligned_with ? schema_.sparse[*slot.aligned_with] : slot).name};
    const Value keys = any_input_ = g_.input("keys/" + slot.name, OnnxGraph::kInt64, padded);
    const Value counts =
        g_.node("Unsqueeze", {g_.input("counts/" + slot.name, OnnxGraph::kInt64, {kRows}), g_.integers({1})});
    const Value longest = g_.node("Gather", {g_.node("Shape", {keys}), g_.integer(1)});
    Value factors = to_float(g_.node("Less", {g_.node("Range", {g_.integer(0), longest, g_.integer(1)}), counts}));
    if (slot.weighted) factors = g_.node("Mul", {factors, g_.input("weights/" + slot.name, OnnxGraph::kFloat, padded)});
    const Value entries = table.look_up(keys, factors);
    return {entries, sum_along_row(entries, 0), counts, keys};
  }

  void add_pairs(const PairSet& set, const OnnxTable& table) {
    std::vector<Value> values;
    std::vector<Value> present;
    for (const size_t slot : set.slots) {
      values.push_back(g_.node("Gather", {slots_[slot].keys, g_.integers({0})}, {{"axis", 1}}));
      present.push_back(g_.node("Min", {to_float(slots_[slot].counts), g_.scalar(1)}));
    }
    const auto constant = [&](uint64_t bits) { return g_.integer(static_cast<int64_t>(bits)); };
    std::vector<Value> keys;
    std::vector<Value> factors;
    for (const auto& [first, second] : set.pairs()) {
      const PairHash hash(first, second);
      const Value sum = g_.node("Add", {g_.node("Mul", {values[first], constant(hash.a)}),
                                        g_.node("Mul", {values[second], constant(hash.b)})});
      keys.push_back(g_.node("Add", {sum, constant(hash.shift)}));
      factors.push_back(g_.node("Mul", {present[first], present[second]}));
    }
    const Value entries =
        table.look_up(g_.node("Concat", keys, {{"axis", 1}}), g_.node("Concat", factors, {{"axis", 1}}));
    slots_.push_back({entries, sum_along_row(entries, 0)});
  }

  void add_dense_input(const std::set<std::string>& inputs) {
    std::map<std::string, Value> given;
    for (const DenseSlot& slot : schema_.dense) {
      if (inputs.contains(slot.name))
        given[slot.name] = any_input_ = g_.input("dense/" + slot.name, OnnxGraph::kFloat, {kRows, slot.dim});
    }
    if (given.empty()) return;
    std::vector<std::pair<size_t, Value>> parts;
    for (const DenseSlot& slot : schema_.dense) {
      Value x = given.contains(slot.name) ? given[slot.name] : for_each_row(g_.scalar(0), slot.dim);
      if (slot.log1p)
        x = g_.node("Mul",
                    {g_.node("Sign", {x}), g_.node("Log", {g_.node("Add", {g_.node("Abs", {x}), g_.scalar(1)})})});
      parts.emplace_back(slot.column, slot.by_quantiles ? place_among_edges(x, slot.edges) : x);
    }
    values_[graph_.dense_input] = join(parts);
  }

  const Graph& graph_;
  const Schema& schema_;
  OnnxGraph& g_;
  std::vector<Value> values_;  // by tensor
  std::vector<Pooled> slots_;
  std::map<size_t, PaddedSequence> sequences_;
  std::vector<Value> edge_factors_;  // by quantile column: [rows, edges + 1]
  Value any_input_;                  // to count the rows of
};

// What a server needs to turn a row into the inputs.
Json describe_inputs(Schema schema, const std::set<std::string>& inputs) {
  const Names all_slots = names_of(schema.sparse);
  std::erase_if(schema.sparse, [&](const SparseSlot& slot) { return !inputs.contains(slot.name); });
  std::erase_if(schema.dense, [&](const DenseSlot& slot) { return !inputs.contains(slot.name); });
  Json json{{"sparse", Json::object()},
            {"dense", Json::object()},
            {"classes", Json::object()},
            {"keys", schema.spelling.normalizes() ? "normalized" : "verbatim"},
            {"missing", schema.spelling.missing()},
            {"join", schema.joins}};
  for (const SparseSlot& slot : schema.sparse) {
    json["sparse"][slot.name] = {{"hash", slot.buckets ? Json(*slot.buckets) : Json()},
                                 {"separator", slot.separator},
                                 {"weighted", slot.weighted},
                                 {"boolean", slot.is_boolean},
                                 {"words", slot.splits_words}};
    if (slot.sequence) json["sparse"][slot.name]["sequence"] = *slot.sequence;
    if (slot.aligned_with) json["sparse"][slot.name]["aligned_with"] = all_slots[*slot.aligned_with];
    if (slot.weight_column) json["sparse"][slot.name]["weights"] = *slot.weight_column;
    if (slot.history_of) json["sparse"][slot.name].update({{"history_of", *slot.history_of}, {"separator", "|"}});
    if (const std::optional<TimeFeature>& feature = slot.time_feature)
      json["sparse"][slot.name][feature->part == TimePart::kHour ? "hour_of" : "weekday_of"] = feature->column;
  }
  for (const DenseSlot& slot : schema.dense)
    json["dense"][slot.name] = {{"dim", slot.dim}, {"separator", slot.separator}, {"quantile", slot.by_quantiles}};
  for (const Label& label : schema.labels) {
    if (!label.classes.empty()) json["classes"][label.name] = label.classes;
  }
  return json;
}

// A model of labels uses all its slots. A user's tower may leave out the id, and those that come from the history.
std::set<std::string> input_slots(const Schema& schema, std::span<const Operator> operators) {
  std::set<std::string> names;
  for (const DenseSlot& slot : schema.dense) {
    if (slot.side != Side::kItem) names.insert(slot.name);
  }
  for (const SparseSlot& slot : schema.sparse) {
    if (slot.side == Side::kNone) names.insert(slot.name);
  }
  for (const Operator& op : schema.is_retrieval ? operators : std::span<const Operator>()) {
    const auto* embed = std::get_if<EmbedOp>(&op);
    if (embed == nullptr) continue;
    for (const EmbedOp::Lookup& lookup : embed->lookups) names.insert(schema.sparse[lookup.slot].name);
  }
  return names;
}

}  // namespace

void export_model(const Checkpoint& checkpoint, const Graph& graph, const Schema& data_schema, OnnxGraph& onnx) {
  const Schema schema =
      graph.retrieval ? with_history_slots(data_schema, graph.retrieval->options.history) : data_schema;
  const std::span<const Operator> operators =
      std::span(graph.operators).first(graph.retrieval ? graph.retrieval->user_operators : graph.operators.size());
  const std::set<std::string> inputs = input_slots(schema, operators);
  OnnxExporter exporter(checkpoint.open_model(), graph, schema, inputs, onnx);
  for (const Operator& op : operators) std::visit(exporter, op);
  if (graph.retrieval) exporter.add_user_vector(*graph.retrieval);
  Json described = describe_inputs(schema, inputs);
  if (graph.retrieval && graph.pools_whole_history(has_order(EventLog::from_bytes(checkpoint.load_events()).events))) {
    const std::string history = HistorySlots(data_schema).history;
    if (inputs.contains(history)) described["sparse"][history].erase("sequence");
  }
  onnx.annotate("rectool.schema", to_text(described, -1));
}

}  // namespace rectool
