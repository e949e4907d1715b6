#include "core/model/presets/presets.h"

#include <array>

#include "core/model/presets/ensemble.h"
#include "core/model/presets/preset_builder.h"
#include "core/model/presets/sequence_presets.h"

namespace rectool {
namespace {

constexpr Count kFew{1, 64};

// A weight for each key and each number. They start at zero: with no symmetry to break, a random start is only error.
Names linear_terms(PresetBuilder& s) {
  const Label& label = s.only_label();
  Names terms;
  if (!s.schema().sparse.empty()) {
    terms.push_back(
        s.add("key_weights", "embedding", {}, {{"dim", label.outputs()}, {"merge", "sum"}, {"init_std", 0.0}}));
  }
  if (s.quantile_slots() > 0) {
    terms.push_back(s.add("edge_weights", "quantile_embedding", {},
                          {{"dim", label.outputs()}, {"merge", "sum"}, {"init_std", 0.0}}));
  }
  if (!s.schema().dense.empty()) {
    terms.push_back(s.logit("number_weights", s.numbers(), label, false));
    s.layers.child(terms.back()).set("init_std", 0.0);
  }
  return terms;
}

void require_one_output(PresetBuilder& s) {
  if (s.only_label().kind == LabelKind::kClass)
    s.options.fail("type", "this model gives one number, and the label has classes\n  use dnn, wide_deep or dcn_v2");
}

// Makes a field of each slot and, with `embed_dense`, of each number.
class AllFields {
 public:
  explicit AllFields(PresetBuilder& s, bool usually_embeds_dense = false)
      : s_(s), embeds_dense_(s.options.flag("embed_dense", usually_embeds_dense) && !s.schema().dense.empty()) {}

  size_t count() const { return s_.fields() + (embeds_dense_ ? s_.schema().dense_width() : 0); }
  void require_two(std::string_view model) const {
    if (count() < 2) s_.options.fail("type", "{} needs two slots to pair\n  use dnn, or set model.embed_dense", model);
  }
  Names vectors(size_t dim) const {
    const Names slots = s_.embeddings(dim);
    return embeds_dense_ ? slots + Names{s_.add("number_embeddings", "dense_embedding", s_.numbers(), {{"dim", dim}})}
                         : slots;
  }
  Names other_numbers() const { return embeds_dense_ ? Names() : s_.numbers(); }

 private:
  PresetBuilder& s_;
  bool embeds_dense_;
};

struct FmInputs {
  Names all;    // what the network sees
  Names pairs;  // the machine's logits: between the fields, and within the bags
};

FmInputs factorization_machine(PresetBuilder& s) {
  require_one_output(s);
  const AllFields fields(s);
  const Names vectors = fields.vectors(s.dim());
  FmInputs inputs{.all = vectors + fields.other_numbers()};
  if (fields.count() >= 2) inputs.pairs = {s.add("pairs", "fm", vectors)};
  if (std::ranges::any_of(s.schema().sparse, &SparseSlot::is_bag))
    inputs.pairs.push_back(s.add("pairs_in_bags", "bag_pairs", {"embeddings"}));
  return inputs;
}

Names deep_logit(PresetBuilder& s, const Names& input) {
  return {s.logit("deep_logit", {s.mlp("deep", input, s.hidden())}, s.only_label(), false)};
}

void lr(PresetBuilder& s) { s.add_up(linear_terms(s)); }

// Rendle (2010).
void fm(PresetBuilder& s) {
  const Names terms = linear_terms(s);
  const FmInputs fields = factorization_machine(s);
  if (fields.pairs.empty()) s.options.fail("type", "fm needs two slots to pair, or one with several values\n  use lr");
  s.add_up(terms + fields.pairs);
}

void dnn(PresetBuilder& s) { s.add_up(deep_logit(s, {s.features()})); }

// Cheng et al. (2016).
void wide_deep(PresetBuilder& s) {
  const Names terms = linear_terms(s);
  s.add_up(terms + deep_logit(s, {s.features()}));
}

// Guo et al. (2017).
void deepfm(PresetBuilder& s) {
  const Names terms = linear_terms(s);
  const FmInputs fields = factorization_machine(s);
  s.add_up(terms + fields.pairs + deep_logit(s, fields.all));
}

// Juan et al. (2016).
void field_aware_fm(PresetBuilder& s) {
  const Names terms = linear_terms(s);
  require_one_output(s);
  const AllFields fields(s);
  fields.require_two("ffm");
  const size_t dim = s.options.count("embedding_dim", 4, kUnits);
  s.add_up(terms + Names{s.add("pairs", "ffm", fields.vectors(dim * fields.count()))});
}

// Lian et al. (2018).
void xdeepfm(PresetBuilder& s) {
  const Names terms = linear_terms(s);
  const AllFields fields(s);
  fields.require_two("xdeepfm");
  const Names vectors = fields.vectors(s.dim());
  const std::string cin = s.add("cin", "cin", vectors, {{"units", s.options.counts("cin", {16, 16}, kUnits)}});
  s.add_up(terms + Names{s.logit("cin_logit", {cin}, s.only_label(), false)} +
           deep_logit(s, vectors + fields.other_numbers()));
}

// Song et al. (2019). With `hidden` layers beside the attention, it is the paper's AutoInt+.
void autoint(PresetBuilder& s) {
  const AllFields fields(s, s.fields() < s.schema().sparse.size() + s.schema().dense.size());
  fields.require_two("autoint");
  const Names vectors = fields.vectors(s.dim());
  const size_t heads = s.options.count("heads", 2, kUnits);
  const bool is_scaled = s.options.flag("scaled", false);
  std::string x = s.add("entries", "split", vectors);
  size_t level = 0;
  for (const size_t units : s.options.counts("attention", {32, 32}, kUnits)) {
    if (units % heads != 0)
      s.options.fail("heads", "must divide the width of each attention layer, and {} is one", units);
    const std::string name = fmt::format("attention_{}", ++level);
    const Names parts{s.add(name, "self_attention", {x}, {{"units", units}, {"heads", heads}, {"scaled", is_scaled}}),
                      s.add(name + "_residual", "linear", {x}, {{"units", units}, {"bias", false}})};
    x = s.add(name + "_sum", "add", parts, {{"activation", "relu"}});
  }
  const std::string deep = s.mlp("deep", vectors + fields.other_numbers(), s.options.counts("hidden", {}, kUnits));
  s.add("output", "head", {s.logit("logit", {s.add("interactions", "flatten", {x}), deep}, s.only_label())});
}

// Mao et al. (2023). A stream's gate is computed from the user or the item, or from all features if there is none.
void final_mlp(PresetBuilder& s) {
  require_one_output(s);
  const std::string features = s.features();
  const size_t width = s.fields() * s.dim() + s.schema().dense_width();
  const std::array hidden{s.hidden(), s.options.counts("second_hidden", {64}, kUnits)};
  const size_t heads = s.options.count("heads", 4, kFew);
  Names streams;
  for (const std::optional<std::string>& slot : {s.schema().user, s.schema().item}) {
    const Sizes& units = hidden.at(streams.size());
    if (units.empty() || units.back() % heads != 0)
      s.options.fail("heads", "must divide the last width of each stream");
    const std::string name = fmt::format("stream_{}", streams.size() + 1);
    const std::string context = slot && find_named(s.schema().sparse, *slot)
                                    ? s.add(name + "_context", "embedding", {}, {{"slots", *slot}, {"dim", s.dim()}})
                                    : features;
    const std::string inner = s.add(name + "_gate_hidden", "linear", {context},
                                    {{"units", s.options.count("gate_hidden", 64, kUnits)}, {"activation", "relu"}});
    const std::string gate = s.add(name + "_gate", "linear", {inner}, {{"units", width}, {"activation", "sigmoid"}});
    streams.push_back(s.mlp(name, {s.add(name + "_input", "multiply", {features, gate}, {{"scale", 2.0}})}, units));
  }
  s.add_up({s.logit("streams_logit", streams, s.only_label(), false),
            s.add("fusion", "bilinear", streams, {{"heads", heads}})});
}

// He et al. (2017), the model that they call NeuMF. Any other features go to its network.
void ncf(PresetBuilder& s) {
  const Schema& schema = s.schema();
  Names ids = names_of(schema.sparse);
  if (schema.user && schema.item) ids = {*schema.user, *schema.item};
  if (ids.size() != 2 || !find_named(schema.sparse, ids[0]) || !find_named(schema.sparse, ids[1]))
    s.options.fail("type",
                   "ncf needs a sparse slot for the user and one for the item\n  name them with --user and --item");
  const size_t factors = s.options.count("factors", 16, kUnits);
  const std::string product = s.add("product", "multiply",
                                    {s.add("user_factors", "embedding", {}, {{"slots", ids[0]}, {"dim", factors}}),
                                     s.add("item_factors", "embedding", {}, {{"slots", ids[1]}, {"dim", factors}})});
  s.add("output", "head", {s.logit("logit", {product, s.mlp("deep", {s.features()}, s.hidden())}, s.only_label())});
}

// Version 2's mixture of low-rank experts, which are not linear within their subspace.
std::string mixed_cross(PresetBuilder& s, const std::string& features, size_t depth, size_t experts, size_t rank) {
  const size_t width = s.fields() * s.dim() + s.schema().dense_width();
  std::string x = features;
  for (size_t level = 1; level <= depth; ++level) {
    const auto name = [&](std::string_view part) { return fmt::format("cross_{}_{}", level, part); };
    Names outputs;
    for (size_t expert = 1; expert <= experts; ++expert) {
      const std::string narrow = s.add(name(fmt::format("narrow_{}", expert)), "linear", {x},
                                       {{"units", Sizes{rank, rank}}, {"bias", false}, {"activation", "tanh"}});
      outputs.push_back(
          s.add(name(fmt::format("expert_{}", expert)), "linear", {narrow}, {{"units", width}, {"bias", false}}));
    }
    const std::string mixed =
        s.add(name("shifted"), "add", {s.add(name("mixture"), "mixture", outputs, {{"gate", x}})}, {{"bias", true}});
    x = s.add(name("output"), "add", {x, s.add(name("product"), "multiply", {features, mixed})});
  }
  return x;
}

// Wang et al. (2017), and version 2 of Wang et al. (2021).
template <int Version>
void dcn(PresetBuilder& s) {
  const std::string features = s.features();
  const size_t depth = s.options.count("cross_layers", 2, kFew);
  const bool stacked = Version == 2 && s.options.choose("structure", {"parallel", "stacked"}, "parallel") == 1;
  const auto rank = Version == 2 ? s.options.count("rank", kUnits) : std::nullopt;
  const auto experts = rank ? s.options.count("experts", {2, kFew.most}) : std::nullopt;
  const std::string cross =
      experts ? mixed_cross(s, features, depth, *experts, *rank)
              : s.add("cross", "cross", {features}, {{"depth", depth}, {"form", Version == 1 ? "vector" : "matrix"}});
  if (rank && !experts) s.layers.child(cross).set("rank", *rank);
  const std::string deep = s.mlp("deep", {stacked ? cross : features}, s.hidden());
  s.add("output", "head", {s.logit("logit", stacked ? Names{deep} : Names{cross, deep}, s.only_label())});
}

// Naumov et al. (2019).
void dlrm(PresetBuilder& s) {
  const Names embeddings = s.embeddings();
  Sizes units = s.options.counts("bottom_hidden", {64}, kUnits);
  units.push_back(s.dim());
  const Names bottom = s.schema().dense.empty() ? Names{} : Names{s.mlp("bottom", s.numbers(), units)};
  if (s.fields() + bottom.size() < 2) s.options.fail("type", "dlrm needs two slots to pair\n  use dnn");
  const Names dots{s.add("dots", "dot", bottom + embeddings)};
  s.add("output", "head", {s.logit("logit", {s.mlp("top", bottom + dots, s.hidden())}, s.only_label())});
}

// The models for several tasks give each label a tower and a head.
class Tasks {
 public:
  explicit Tasks(PresetBuilder& s) : s_(s), labels_(s.schema().labels), weights_(s.options.section("task_weights")) {}

  size_t count() const { return labels_.size(); }
  std::string name(size_t task, std::string_view part) const { return fmt::format("{}_{}", labels_[task].name, part); }

  std::string tower(size_t task, const std::string& input) {
    const std::string top = s_.mlp(name(task, "tower"), {input}, s_.options.counts("tower_hidden", {32}, kUnits));
    return s_.logit(name(task, "logit"), {top}, labels_[task]);
  }

  Node& head(size_t task, const std::string& input) {
    const std::string& label = labels_[task].name;
    Node& layer = s_.layers.child(s_.add(name(task, "output"), "head", {input}, {{"label", label}}));
    if (const double weight = weights_.number(label, 1, kNonNegative); weight != 1) layer.set("weight", weight);
    if (task + 1 == count()) weights_.finish();
    return layer;
  }

 private:
  PresetBuilder& s_;
  const std::vector<Label>& labels_;
  Section weights_;
};

Names experts(PresetBuilder& s, const std::string& prefix, size_t count, const std::string& input) {
  Names names;
  for (size_t i = 1; i <= count; ++i) names.push_back(s.mlp(fmt::format("{}_{}", prefix, i), {input}, s.hidden()));
  return names;
}

// Caruana (1997).
void shared_bottom(PresetBuilder& s) {
  const std::string bottom = s.mlp("bottom", {s.features()}, s.hidden());
  Tasks tasks(s);
  for (size_t task = 0; task < tasks.count(); ++task) tasks.head(task, tasks.tower(task, bottom));
}

// Ma et al. (2018), "Multi-gate Mixture-of-Experts".
void mmoe(PresetBuilder& s) {
  const std::string features = s.features();
  const Names shared = experts(s, "expert", s.options.count("experts", 4, {2, kFew.most}), features);
  Tasks tasks(s);
  for (size_t task = 0; task < tasks.count(); ++task) {
    tasks.head(task, tasks.tower(task, s.add(tasks.name(task, "mixture"), "mixture", shared, {{"gate", features}})));
  }
}

// Tang et al. (2020). At each level a task mixes its own experts with the shared ones, and the shared stream mixes all.
void ple(PresetBuilder& s) {
  std::string shared_stream = s.features();
  Tasks tasks(s);
  Names streams(tasks.count(), shared_stream);
  const size_t levels = s.options.count("levels", 2, {1, 8});
  for (size_t level = 1; level <= levels; ++level) {
    const std::string prefix = fmt::format("level{}", level);
    const Names shared = experts(s, prefix + "_expert", s.options.count("experts", 2, kFew), shared_stream);
    Names all;
    for (size_t task = 0; task < tasks.count(); ++task) {
      const Names own =
          experts(s, tasks.name(task, prefix + "_expert"), s.options.count("task_experts", 1, kFew), streams[task]);
      streams[task] = s.add(tasks.name(task, prefix + "_mixture"), "mixture", own + shared, {{"gate", streams[task]}});
      all = all + own;
    }
    if (level < levels) shared_stream = s.add(prefix + "_mixture", "mixture", all + shared, {{"gate", shared_stream}});
  }
  for (size_t task = 0; task < tasks.count(); ++task) tasks.head(task, tasks.tower(task, streams[task]));
}

// Ma et al. (2018), "Entire Space Multi-Task Model": p(click and conversion) = p(click) p(conversion | click).
void esmm(PresetBuilder& s) {
  const std::vector<Label>& labels = s.schema().labels;
  if (labels.size() != 2 || labels[0].kind != LabelKind::kBinary || labels[1].kind != LabelKind::kBinary) {
    s.options.fail("type", "esmm needs two binary labels: the click, and then the conversion");
  }
  const std::string features = s.features();
  Tasks tasks(s);
  Names logits;
  Names rates;
  for (size_t task = 0; task < 2; ++task) {
    const std::string tower = s.mlp(tasks.name(task, "tower"), {features}, s.hidden());
    logits.push_back(s.logit(tasks.name(task, "logit"), {tower}, labels[task]));
    rates.push_back(s.add(tasks.name(task, "rate"), "sigmoid", {logits.back()}));
  }
  tasks.head(0, logits[0]);
  tasks.head(1, s.add("joint_rate", "multiply", rates)).set("from", "probability");
}

// Logistic regression on the values of some slots and on all their pairs. It learns by heart what one pair does, which
// the product of two short vectors cannot.
void add_pair_member(Node& layers, Section& model, const Schema& schema, size_t members) {
  // The tables' rate suits vectors, and a single weight needs larger steps.
  constexpr double kScale = 5;
  const Names slots = model.names("pair_slots");
  PresetBuilder s(model, schema);
  const Node outputs = s.only_label().outputs();
  const Names terms{s.add("value_weights", "embedding", {},
                          {{"dim", outputs}, {"merge", "sum"}, {"init_std", 0.0}, {"slots", slots}}),
                    s.add("pair_weights", "pair_embedding", {},
                          {{"dim", outputs}, {"init_std", 0.0}, {"scale", kScale}, {"slots", slots}})};
  const std::string logit = s.add("pair_logit", "add", terms, {{"bias", true}});
  add_member(layers, s.layers, logit, std::max<size_t>(3 * members / 4, 1));
}

constexpr std::array<Choice<void (*)(PresetBuilder&)>, 19> kPresets{{{"lr", lr},
                                                                     {"fm", fm},
                                                                     {"ffm", field_aware_fm},
                                                                     {"dnn", dnn},
                                                                     {"wide_deep", wide_deep},
                                                                     {"deepfm", deepfm},
                                                                     {"xdeepfm", xdeepfm},
                                                                     {"dcn", dcn<1>},
                                                                     {"dcn_v2", dcn<2>},
                                                                     {"dlrm", dlrm},
                                                                     {"autoint", autoint},
                                                                     {"final_mlp", final_mlp},
                                                                     {"ncf", ncf},
                                                                     {"din", din},
                                                                     {"bst", bst},
                                                                     {"shared_bottom", shared_bottom},
                                                                     {"mmoe", mmoe},
                                                                     {"ple", ple},
                                                                     {"esmm", esmm}}};

}  // namespace

Names preset_names() { return names_of(kPresets); }

Node expand_preset(std::string_view name, Section& model, const Schema& schema) {
  PresetBuilder builder(model, schema);
  kPresets[*find_named(kPresets, name)].value(builder);
  // Logistic regression has one best solution, which all members would find.
  if (name == "lr") return std::move(builder.layers);
  const size_t members = model.count("members", kFew).value_or(1);
  Node layers = as_ensemble(builder.layers, members);
  if (model.has("pair_slots") && !model.names("pair_slots").empty()) add_pair_member(layers, model, schema, members);
  return layers;
}

bool is_model_elsewhere(std::string_view name) {
  constexpr std::array kNames{"afm", "aitm", "bert4rec", "deepfefm", "deepffm", "dien",    "difm",
                              "dmr", "dsin", "dssm",     "escm2",    "fgcnn",   "fibinet", "flen",
                              "fnn", "fwfm", "gru4rec",  "mind",     "mlr",     "nfm",     "pnn"};
  return std::ranges::count(kNames, lower_case(name)) > 0;
}

}  // namespace rectool
