#include "core/model/model.h"

#include "core/data/batch_builder.h"
#include "core/model/graph_reader.h"
#include "core/model/host_backend.h"
#include "core/model/presets/presets.h"
#include "core/params/local_store.h"
#include "kernels/reference/reference_backend.h"
#include "tests/support/catch.h"
#include "tests/support/fixtures.h"

namespace rectool::test {
namespace {

constexpr const char* kFeatures =
    "sparse: {a: {}, b: {}, again: {table: a}, bag: {weighted: true}}, "
    "dense: {x: {transform: quantile, edges: [-0.5, 0, 0.25]}, v: {dim: 3}}, weight: w";
constexpr const char* kSequences =
    "sparse: {a: {}, b: {}, seen: {table: a, sequence: 3}, how: {sequence: 3, aligned_with: seen}}, dense: [x], "
    "user: b, item: a";

std::string random_rows() {
  Random random(3);
  std::string text;
  for (int row = 0; row < 12; ++row) {
    text += fmt::format("click:{} buy:{} grade:{} price:{} w:{} ", row % 2, row % 4 == 1 ? 1 : 0, row % 3, row / 7.0,
                        0.5 + row % 3);
    for (const char* slot : {"a", "b", "b", "again"}) text += fmt::format("{}:{} ", slot, random.below(4));
    for (const char* slot : {"x", "v", "v", "v"}) text += fmt::format("{}:{} ", slot, random.symmetric(1));
    for (int i = 0; i < row % 3; ++i) text += fmt::format("bag:{}:{} ", random.below(4), random.uniform());
    for (int i = 0; i < row % 5; ++i) text += fmt::format("seen:{} how:{} ", (row + i * i) % 4, (row / 2 + i) % 2);
    text += '\n';
  }
  return text;
}

ModelConfig read_model(const std::string& yaml, const Schema& schema) {
  return read_model_config(Yaml(yaml).section(), schema);
}

// Compares the gradient of every parameter with central differences.
void check_gradients(const std::string& labels, const std::string& yaml, const char* features = kFeatures) {
  CAPTURE(yaml);
  const Data data(fmt::format("label: {}, {}", labels, features), random_rows());
  const Batch batch = data.all();
  REQUIRE(batch->rows == 12);
  const auto graph = read_model(yaml, data.schema()).graph;
  ReferenceBackend backend;
  ThreadPool pool(1);
  LocalStore store(graph->layout, {}, 1, backend, pool);
  Model model(graph, backend, batch->rows);
  Parameters& parameters = store.pull(model.keys_of(batch), Access::kTrain);

  struct Probe {
    std::string name;
    float* value;
    const float* gradient;
  };
  std::vector<Probe> probes;
  for (const DenseParameter& parameter : graph->layout.dense) {
    for (size_t i = parameter.offset; i < parameter.offset + parameter.size(); ++i) {
      if (parameter.role != ParameterRole::kStatistic)
        probes.push_back({parameter.name, parameters.dense + i, parameters.dense_gradient + i});
    }
  }
  for (size_t table = 0; table < graph->layout.tables.size(); ++table) {
    const Matrix weights = parameters.rows.weights(table);
    for (size_t i = 0; i < weights.rows * weights.cols; ++i) {
      probes.push_back({graph->layout.tables[table].name, weights.data + i, parameters.rows.gradients(table).data + i});
    }
  }
  Random random(5);
  for (const Probe& probe : probes) *probe.value = random.symmetric(0.5F);
  const auto loss = [&] { return model.forward(batch, parameters, 9).loss; };
  const double center = loss();
  model.backward();

  size_t kinks = 0;
  size_t moving = 0;
  for (const Probe& probe : probes) {
    constexpr float kStep = 2e-3F;
    const float saved = *probe.value;
    *probe.value = saved + kStep;
    const double above = (loss() - center) / kStep;
    *probe.value = saved - kStep;
    const double below = (center - loss()) / kStep;
    *probe.value = saved;
    const double slope = (above + below) / 2;
    const double tolerance = 1e-4 * center + 0.01 * std::abs(slope);
    moving += std::abs(slope) > 2 * tolerance ? 1 : 0;
    if (std::abs(*probe.gradient - slope) <= tolerance) continue;
    // Where a ReLU switches within the step, the two sides disagree and the gradient lies between them.
    CAPTURE(probe.name, *probe.gradient, above, below);
    REQUIRE(std::abs(*probe.gradient - slope) <= tolerance + std::abs(above - below) / 2);
    ++kinks;
  }
  CHECK(kinks < probes.size() / 10);
  CHECK(moving > probes.size() / 4);
}

TEST_CASE("every preset's gradient matches finite differences") {
  for (const std::string& preset : preset_names()) {
    const bool towers = preset == "shared_bottom" || preset == "mmoe" || preset == "ple";
    std::string yaml = "type: " + preset;
    if (preset != "lr") yaml += "\nembedding_dim: 3";
    if (preset == "xdeepfm") yaml += "\ncin: [3, 2]";
    if (preset == "autoint") yaml += "\nattention: [4, 2]";
    if (preset == "final_mlp") yaml += "\nsecond_hidden: [4]\ngate_hidden: 3\nheads: 2";
    if (preset == "din") yaml += "\nattention_hidden: [4]";
    if (preset != "lr" && preset != "fm" && preset != "ffm") yaml += "\nhidden: [6]";
    if (preset == "dlrm") yaml += "\nbottom_hidden: [4]";
    if (towers) yaml += "\ntower_hidden: [5]\ntask_weights: {click: 2}";
    check_gradients(towers             ? "{click: {}, grade: {classes: 3}, price: {type: number}}"
                    : preset == "esmm" ? "[click, buy]"
                                       : "click",
                    yaml, preset == "din" || preset == "bst" || preset == "ncf" ? kSequences : kFeatures);
  }
}

TEST_CASE("the presets' options keep the gradient right") {
  check_gradients(
      "click", "{type: deepfm, embedding_dim: 2, hidden: [5, 4], embed_dense: true, batch_norm: true, dropout: 0.2}");
  check_gradients("click", "{type: dcn_v2, embedding_dim: 2, hidden: [5], structure: stacked, rank: 2}");
  check_gradients("click", "{type: deepfm, embedding_dim: 2, hidden: [5], field_dropout: 0.3}");
  check_gradients("{price: {type: number, center: 0.7, scale: 0.5}}", "{type: dnn, embedding_dim: 2, hidden: [5]}");
  check_gradients("{grade: {classes: 3}}", "{type: wide_deep, embedding_dim: 2, hidden: [5]}");
}

TEST_CASE("every layer's gradient matches finite differences") {
  const std::string layer = GENERATE(
      "{type: relu, input: e}", "{type: sigmoid, input: e}", "{type: tanh, input: [e, x]}", "{type: softmax, input: e}",
      "{type: dropout, input: e, rate: 0.4}", "{type: batch_norm, input: e}", "{type: batch_norm, input: v}",
      "{type: concat, input: [e, v, e]}", "{type: add, input: [e, one, e], bias: true, activation: tanh}",
      "{type: multiply, input: [one, e, e]}", "{type: fm, input: [e, v]}", "{type: dot, input: [v, e]}",
      "{type: cross, input: e, depth: 2}", "{type: cross, input: [e, x], form: matrix}",
      "{type: mixture, input: [m, v, m], gate: e}", "{type: dense_embedding, input: [one, v], dim: 2}",
      "{type: linear, input: e, units: [4, 3], activation: sigmoid, batch_norm: true, dropout: 0.1}",
      "{type: dense, slots: [v, x], activation: tanh}", "{type: quantile_embedding, dim: 2}", "{type: gelu, input: e}",
      "{type: silu, input: e}", "{type: layer_norm, input: e}", "{type: layer_norm, input: v}",
      "{type: bilinear, input: [e, e], heads: 2}", "{type: cin, input: e, units: [2, 2]}",
      "{type: pair_embedding, dim: 2, scale: 3}", "{type: dropout, input: e, rate: 0.4, fields: true}");
  check_gradients("click", fmt::format(R"(
type: graph
layers:
  out: {{type: head, input: top}}
  top: {{type: linear, input: [tested, m, one, x, v], units: 1}}
  tested: {}
  e: {{type: embedding, dim: 3, bias: true}}
  m: {{type: embedding, slots: [b, bag], dim: 3, pooling: mean, merge: sum}}
  one: {{type: linear, input: e, units: 1}}
)",
                                       layer));
}

std::string graph_around_sequence(const std::string& layer) {
  return fmt::format(R"(
type: graph
layers:
  out: {{type: head, input: top}}
  top: {{type: linear, input: [sum, mean, last, e, x], units: 1}}
  sum: {{type: pool, input: tested, pooling: sum}}
  mean: {{type: pool, input: tested, pooling: mean}}
  last: {{type: pool, input: tested, pooling: last}}
  tested: {}
  s: {{type: sequence, dim: 2, init_std: 0.5}}
  e: {{type: embedding, slots: [a, b], dim: 2, init_std: 0.5}}
  attended: {{type: target_attention, input: s, target: e, hidden: [3], softmax: true}}
  weighed: {{type: target_attention, input: s, target: e, hidden: []}}
  mixed: {{type: add, input: [s, attended, weighed], activation: tanh}}
)",
                     layer);
}

TEST_CASE("the gradient of every layer on sequences matches finite differences") {
  const std::string layer = GENERATE(
      "{type: concat, input: [mixed, x], dropout: 0.3}", "{type: layer_norm, input: mixed}",
      "{type: positions, input: mixed, from: start, scale: 2}", "{type: positions, input: mixed}",
      "{type: append, input: mixed, target: e, activation: silu}", "{type: self_attention, input: mixed, heads: 2}",
      "{type: self_attention, input: mixed, causal: true, units: 3}",
      "{type: dropout, input: mixed, rate: 0.3, fields: true}");
  check_gradients("click", graph_around_sequence(layer), kSequences);
}

TEST_CASE("a row scores the same alone as in a batch, and an empty history gives its layers no gradient") {
  const std::string yaml = GENERATE("{type: din, softmax: true}", "{type: bst}", "{type: autoint}", "{type: xdeepfm}");
  const std::string config = fmt::format("label: click, {}", kSequences);
  const Data data(config, random_rows());
  const auto graph = read_model(yaml, data.schema()).graph;
  ThreadPool pool(2);
  const std::unique_ptr<Backend> backend = make_backend(pool);
  LocalStore store(graph->layout, {}, 1, *backend, pool);
  Model model(graph, *backend, 12);
  const Batch all = data.all();
  const std::vector<float> together =
      model.forward(all, store.pull(model.keys_of(all), Access::kTrain), 1).predictions[0];
  model.backward();
  for (size_t row = 0; row < all->rows; ++row) {
    const Batch one = build_batch(*data.dataset, std::vector{all->record_of(row)});
    Parameters& parameters = store.pull(model.keys_of(one), Access::kTrain);
    CHECK(model.forward(one, parameters, 1).predictions[0][0] == Approx(together[row]).epsilon(1e-6));
    model.backward();
    for (const DenseParameter& parameter : graph->layout.dense) {
      if (row % 5 != 0 || !parameter.name.starts_with("seen_interest")) continue;
      CHECK(backend->sum_squares(packed(parameters.dense_gradient + parameter.offset, 1, parameter.size())) == 0);
    }
  }
}

TEST_CASE("a layer that is written into its concatenation keeps the gradient right") {
  // `e` is read after it is concatenated, `h` is concatenated twice, and `both` is itself part of a concatenation.
  const std::string yaml = R"(
type: graph
layers:
  e: {type: embedding, dim: 4}
  h: {type: linear, input: e, units: 16, activation: relu}
  both: {type: concat, input: [e, h]}
  pairs: {type: fm, input: e}
  top: {type: linear, input: [both, h, x, v, pairs], units: 1}
  out: {type: head, input: top}
)";
  check_gradients("click", yaml);

  const Data data(fmt::format("label: click, {}", kFeatures), random_rows());
  const auto graph = read_model(yaml, data.schema()).graph;
  const std::vector<TensorStorage> plan = plan_storage(*graph, false);
  const auto home_of = [&](const std::string& name) {
    const std::optional<Slice>& within = plan[*find_named(graph->tensors, name)].within;
    return within ? fmt::format("{} at {}", graph->tensors[within->tensor].name, within->column) : "its own";
  };
  CHECK(home_of("both.input") == "top.input at 0");
  CHECK(home_of("h") == "top.input at 32");
  CHECK(home_of("e") == "its own");  // `pairs` reads it after `both` does
  check_gradients("click", "{type: deepfm, embedding_dim: 4, hidden: [5]}");
}

TEST_CASE("DeepFM computes its formula") {
  const Data data("label: y, sparse: [a, b], dense: [x]", "y:1 a:1 b:2 b:3 x:2\ny:0 b:2 x:0");
  const Batch batch = data.all();
  const auto graph = read_model("{type: deepfm, embedding_dim: 1, hidden: []}", data.schema()).graph;
  ReferenceBackend backend;
  ThreadPool pool(1);
  LocalStore store(graph->layout, {}, 1, backend, pool);
  Parameters& parameters = store.pull(batch->keys, Access::kTrain);
  REQUIRE(names_of(graph->layout.dense) == Names{"number_weights.weight", "deep_logit.weight", "logit.bias"});
  std::ranges::copy(std::array{0.1F, 0.2F, 0.3F, -0.4F, 0.05F}, parameters.dense);
  std::ranges::copy(std::array{0.5F, 2.0F}, parameters.rows.weights(0).data);  // weight, vector
  std::ranges::copy(std::array{-1.0F, 0.25F, 0.125F, -0.5F}, parameters.rows.weights(1).data);

  Model model(graph, backend, 2);
  const Outputs& outputs = model.forward(batch, parameters);
  const double first = (0.5 - 1 + 0.125 + 0.1 * 2) + 2 * -0.25 + (0.2 * 2 + 0.3 * -0.25 - 0.4 * 2) + 0.05;
  const double second = -1 + 0.3 * 0.25 + 0.05;  // the absent slot adds nothing
  CHECK(outputs.predictions[0][0] == Approx(1 / (1 + std::exp(-first))));
  CHECK(outputs.predictions[0][1] == Approx(1 / (1 + std::exp(-second))));
  CHECK(outputs.loss == Approx(std::log1p(std::exp(-first)) + std::log1p(std::exp(second))));
}

TEST_CASE("slots that share a table share its vectors, also across layers") {
  const Data data("label: y, sparse: {a: {}, b: {table: a}}", "y:1 a:1 b:2\ny:0");
  const ModelConfig model = read_model(R"({type: graph, layers: {
      p: {type: embedding, slots: a, dim: 4}, q: {type: embedding, slots: b, dim: 4}, r: {type: embedding, slots: a, dim: 4},
      f: {type: fm, input: [p, q, r]}, out: {type: head, input: f}}})",
                                       data.schema());
  REQUIRE(model.graph->layout.tables.size() == 1);
  CHECK(names_of(model.graph->layout.tables[0].segments) == Names{"p", "r"});
}

TEST_CASE("a faulty graph is refused with its line") {
  const Data data("label: y, sparse: [a, b], dense: {x: {dim: 2}}", "y:1\ny:0");
  const auto [layers, message] = GENERATE(table<std::string, std::string>({
      {"z: {type: linear, input: [e, x], units: 2}", "job.yaml:4: layers.out.input: is 2 wide, and label 'y' needs 1"},
      {"z: {type: linear, input: [e, xx], units: 1}",
       "job.yaml:5: layers.z.input: no layer or dense slot is called 'xx'"},
      {"z: {type: linear, input: [e, x, q], units: 1}\n  q: {type: relu, input: z}",
       "job.yaml:6: layers.q.input: the layers form a cycle: z <- q <- z"},
      {"z: {type: linear, input: [e, x], units: 1}\n  q: {type: relu, input: z}",
       "job.yaml:6: layers.q: no head depends on this layer"},
      {"z: {type: linear, input: e, units: 1}", "no layer uses slot 'x'"},
      {"z: {type: add, input: [e, x]}",
       "job.yaml:5: layers.z.input: the widths must agree, but 'x' is 2 wide and 'e' is 6"},
      {"z: {type: fm, input: [e, x]}", "two or more vectors of one dimension"},
      {"z: {type: linear, input: a, units: 1}", "'a' is a sparse slot"},
      {"z: {type: linaer}", "did you mean 'linear'?"},
      {"z: {type: linear, input: e, unit: 1}", "layers.z.unit: unknown key; did you mean 'units'?"},
      {"z: {type: linear, input: e, units: 1, rate: 1}", "not a key of a layer of type linear"},
      {"z: {type: embedding, slots: 'c*', dim: 1}", "'c*' matches no sparse slot"},
      {"z: {type: linear, input: [e, x], units: 1}\n  q: {type: head, input: z}", "'y' already has a head"},
  }));
  const std::string yaml =
      "type: graph\nlayers:\n  e: {type: embedding, dim: 3}\n  out: {type: head, input: z}\n  " + layers;
  CHECK_THROWS_WITH(read_model(yaml, data.schema()), Says(message));
}

}  // namespace
}  // namespace rectool::test
