#include "core/model/graph_reader.h"

#include "core/data/events/tower_inputs.h"
#include "core/model/layers/layers.h"
#include "core/model/model_keys.h"
#include "core/model/presets/presets.h"
#include "core/model/presets/retrieval_presets.h"

namespace rectool {
namespace {

// Layers are built by recursion from the heads.
constexpr size_t kMaxLayers = 1000;

Schema without_added_slots(Schema schema) {
  std::erase_if(schema.sparse, [](const SparseSlot& slot) { return slot.is_added; });
  std::erase_if(schema.dense, [](const DenseSlot& slot) { return slot.is_added; });
  return schema;
}

class GraphReader {
 public:
  GraphReader(Section& model, const Schema& schema)
      : model_(model),
        data_schema_(schema),
        schema_(schema.is_retrieval ? with_history_slots(schema) : schema),
        builder_(schema_) {
    model.require("layers");
    for (Section& options : model.entries("layers")) {
      const auto& type = options.choice("type", layer_types());
      layers_.push_back({options.name(), std::move(options), &type});
    }
    for (Layer& layer : layers_) {
      if (schema.is_retrieval && layer.type->name == "retrieval")
        schema_ = with_history_slots(schema, read_retrieval_options(layer.options).history);
    }
    if (layers_.size() > kMaxLayers) model.fail("layers", "more than the limit of {}", count_of(kMaxLayers, "layer"));
  }

  Graph read() {
    for (Layer& layer : layers_) {
      if (layer.is_head()) build(layer);
    }
    for (const Label& label : schema_.labels) {
      if (used_columns_.contains(label.name)) continue;
      model_.fail("layers", "label {} has no layer of type head", quote(label.name));
    }
    if (schema_.is_retrieval && !builder_.graph().retrieval) model_.fail("layers", "no layer has the type retrieval");
    if (schema_.is_retrieval) accept_unused_ids();
    for (const Layer& layer : layers_) {
      if (!layer.output) layer.options.fail("", "no head depends on this layer\n  use it as an input, or remove it");
    }
    for (const Names& slots : {names_of(data_schema_.sparse), names_of(data_schema_.dense)}) {
      for (const std::string& slot : slots) {
        if (used_columns_.contains(slot)) continue;
        model_.fail("layers", "no layer uses slot {}\n  use it, or leave it out with data.ignore", quote(slot));
      }
    }
    return std::move(builder_.graph());
  }

 private:
  struct Layer {
    std::string name;
    Section options;
    const Choice<LayerType>* type;
    std::optional<TensorId> output;
    bool is_in_item_tower = false;

    bool is_head() const { return type->name == "head" || type->name == "retrieval"; }
  };

  // A tower may do without the id. Its keys are still pulled and saved, and a row cannot be empty, so it gets one zero.
  void accept_unused_ids() {
    for (const Side side : kSides) {
      used_columns_.insert(schema_.id_column(side));
      TableLayout& table = builder_.graph().layout.tables[id_slot(side)];
      if (table.segments.empty()) table.segments.push_back({"unused", 0, 1});
    }
  }

  TensorId build(Layer& layer) {
    const bool builds_item_tower = builder_.graph().retrieval.has_value();
    if (layer.output && layer.is_in_item_tower != builds_item_tower)
      layer.options.fail("", "both towers use this layer, and each needs its own");
    if (layer.output) return *layer.output;
    layer.is_in_item_tower = builds_item_tower;
    const size_t parameters_before = builder_.graph().layout.dense_size() - counted_parameters_;
    path_.push_back(layer.name);
    LayerContext context{layer.options, builder_, schema_,
                         [&](std::string_view key, const std::string& name) { return resolve(layer, key, name); },
                         used_columns_};
    const TensorId output = layer.type->value(context);
    layer.output = output;
    layer.options.finish(fmt::format("a layer of type {}", layer.type->name));
    path_.pop_back();

    // Its inputs were built, and counted, meanwhile.
    Graph& graph = builder_.graph();
    const size_t parameters = graph.layout.dense_size() - counted_parameters_ - parameters_before;
    counted_parameters_ += parameters;
    const bool is_table =
        layer.type->name == "embedding" || layer.type->name == "sequence" || layer.type->name == "pair_embedding";
    const size_t per_key = is_table ? builder_.tensor(output).field_dim : 0;
    graph.layers.push_back({layer.name, std::string(layer.type->name), output, parameters, per_key});
    return output;
  }

  TensorId resolve(const Layer& user, std::string_view key, const std::string& name) {
    if (const auto start = std::ranges::find(path_, name); start != path_.end()) {
      std::string cycle;
      for (auto step = start; step != path_.end(); ++step) cycle += printable(*step) + " <- ";
      user.options.fail(key, "the layers form a cycle: {}{}", cycle, printable(name));
    }
    if (const std::optional<size_t> layer = find_named(layers_, name)) {
      if (layers_[*layer].is_head()) user.options.fail(key, "{} is a head; use the layer before it", quote(name));
      return build(layers_[*layer]);
    }
    if (const std::optional<size_t> slot = find_named(schema_.dense, name)) {
      used_columns_.insert(name);
      return builder_.dense(name, std::vector{*slot});
    }
    if (find_named(schema_.sparse, name)) {
      user.options.fail(key, "{} is a sparse slot\n  pass it through a layer of type embedding", quote(name));
    }
    Names known = names_of(layers_);
    for (const DenseSlot& slot : schema_.dense) known.push_back(slot.name);
    user.options.fail(key, "no layer or dense slot is called {}{}", quote(name), suggestion(name, known));
  }

  Section& model_;
  const Schema& data_schema_;
  Schema schema_;  // It also has the slots that a model may use, but need not.
  GraphBuilder builder_;
  std::vector<Layer> layers_;
  Names path_;  // the layers being built, each an input of the one before
  std::set<std::string> used_columns_;
  size_t counted_parameters_ = 0;
};

}  // namespace

ModelConfig read_model_config(Section model, const Schema& schema) {
  if (schema.sparse.empty() && schema.dense.empty()) {
    throw ConfigError("data: there are no features\n  name some under data.sparse or data.dense, or ignore fewer");
  }
  const Names types = model_types();  // word2vec never comes here, but it belongs among the choices.
  if (const Node* type = model.peek("type"); type != nullptr && is_model_elsewhere(type->text))
    model.fail("type", "rectool does not have {}\n  it has {}", quote(type->text), list_names(types));
  ModelConfig config{.type = types[model.choose("type", types, schema.is_retrieval ? "two_tower" : "deepfm")]};
  if (schema.is_retrieval && !is_retrieval_preset(config.type) && config.type != "graph")
    model.fail("type", "{} predicts a label\n  name one with --label, or use two_tower or sasrec", config.type);
  if (config.type == "graph") {
    config.graph = std::make_shared<const Graph>(GraphReader(model, schema).read());
    config.as_graph = Node::map({{"type", "graph"}, {"layers", *model.peek("layers")}});
  } else {
    const Node layers = schema.is_retrieval ? expand_retrieval_preset(config.type, model, schema)
                                            : expand_preset(config.type, model, without_added_slots(schema));
    config.as_graph = Node::map({{"type", "graph"}, {"layers", layers}});
    Node resolved;
    config.graph = read_model_config(Section(config.as_graph, resolved, "model"), schema).graph;
  }
  model.finish(config.type, "type", kModelKeys);
  return config;
}

Names model_types() {
  Names types = preset_names();
  types.insert(types.end(), {"two_tower", "sasrec", "graph", "word2vec"});
  return types;
}

}  // namespace rectool
