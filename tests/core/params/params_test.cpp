#include <map>

#include "core/params/local_store.h"
#include "core/train/schedule.h"
#include "kernels/cpu/cpu_backend.h"
#include "tests/support/catch.h"
#include "tests/support/fixtures.h"

namespace rectool::test {
namespace {

constexpr size_t kWidth = 11;
const TableLayout kTable{"shop", {{"weight", 0, 1, {}}, {"vector", 1, kWidth - 1, {.bound = 0.5F}}}};

float* row_of(Table& table, Key key, bool create) {
  float* row = nullptr;
  table.locate({&key, 1}, create, {&row, 1});
  return row;
}

TEST_CASE("a table behaves as a map, and its rows never move") {
  Table table(kTable, 2, 1);
  std::map<Key, float*> expected;
  Random random(1);
  for (int i = 0; i < 60'000; ++i) {
    const Key key = random.below(2) == 0 ? random.below(20'000) : UINT64_MAX - (random.below(20'000) << 32);
    const bool create = random.below(2) == 0;
    float* const row = row_of(table, key, create);
    if (create) expected.emplace(key, row);
    if (row != (expected.contains(key) ? expected[key] : nullptr)) FAIL("key " << key);
  }
  std::vector<float*> sorted;
  for (const uint32_t number : table.sorted()) sorted.push_back(table.row(number));
  CHECK(std::ranges::equal(sorted, expected, {}, {}, [](const auto& entry) { return entry.second; }));
}

TEST_CASE("a large table finds all its keys, also twice in one call, and sorts them") {
  Table table = Table::uninitialized({"ids"});
  Random random(2);
  std::vector<Key> keys(300'000);
  for (size_t i = 0; i < keys.size(); ++i) keys[i] = i % 5 == 4 ? keys[i - 1] : random.next() >> random.below(64);
  std::vector<float*> rows(keys.size());
  table.locate(keys, true, rows);
  CHECK(std::ranges::equal(keys, rows, {}, {}, [](float* row) { return Table::header(row).key; }));

  std::ranges::sort(keys);
  keys.erase(std::unique(keys.begin(), keys.end()), keys.end());
  CHECK(std::ranges::equal(keys, table.sorted(), {}, {},
                           [&](uint32_t number) { return Table::header(table.row(number)).key; }));
}

TEST_CASE("keys whose hashes collide in the index get rows of their own") {
  std::map<uint64_t, Key> seen;  // by the bits that the index keeps
  Key second = 0;
  const auto kept = [](Key key) { return mix(key) >> 32 << 4 | mix(key) % 16; };
  for (;; ++second) {
    if (mix(second) % 16 == 0 && !seen.emplace(kept(second), second).second) break;
  }
  Table table(kTable, 0, 1);
  const float* first_row = row_of(table, seen[kept(second)], true);
  CHECK(row_of(table, second, false) == nullptr);
  CHECK(row_of(table, second, true) != first_row);
  CHECK(Table::header(row_of(table, second, false)).key == second);
}

TEST_CASE("a row's first value depends on the seed and the key, not on the order of arrival") {
  const auto first_value = [](uint64_t seed, const std::vector<Key>& keys) {
    Table table(kTable, 1, seed);
    for (const Key key : keys) row_of(table, key, true);
    return std::vector(row_of(table, 7, false), row_of(table, 7, false) + kWidth);
  };
  CHECK(first_value(1, {7, 8}) == first_value(1, {9, 8, 7}));
  CHECK(first_value(1, {7}) != first_value(2, {7}));
}

// One weight, as the papers have it.
struct PlainWeight {
  double w = 0;
  double first = 0;
  double second = 0;

  void step(const Optimizer& o, double gradient, int t) {
    const double g = gradient + o.l2 * w;
    if (o.kind == OptimizerKind::kSgd) {
      w -= o.lr * g;
    } else if (o.kind == OptimizerKind::kMomentum) {
      first = o.beta1 * first + g;
      w -= o.lr * first;
    } else if (o.kind == OptimizerKind::kAdagrad) {
      first += g * g;
      w -= o.lr * g / (std::sqrt(first) + o.epsilon);
    } else if (o.kind == OptimizerKind::kAdam) {
      first = o.beta1 * first + (1 - o.beta1) * g;
      second = o.beta2 * second + (1 - o.beta2) * g * g;
      w -= o.lr * first / (1 - std::pow(o.beta1, t)) / (std::sqrt(second / (1 - std::pow(o.beta2, t))) + o.epsilon);
    } else {  // McMahan et al. (2013), algorithm 1, centred on the first weight
      if (second == 0) first = -w * o.epsilon / o.lr;
      first += gradient - (std::sqrt(second + gradient * gradient) - std::sqrt(second)) / o.lr * w;
      second += gradient * gradient;
      w = std::abs(first) <= o.l1
              ? 0
              : -(first - std::copysign(o.l1, first)) / ((o.epsilon + std::sqrt(second)) / o.lr + o.l2);
    }
  }
};

// A store with one dense weight matrix, one bias and one table.
class Bench {
 public:
  explicit Bench(const std::string& train) : yaml_(train) {
    Section section = yaml_.section();
    const Layout layout{{{"w", 1, kWidth, ParameterRole::kWeight, {.bound = 0.5F}, 0},
                         {"b", 1, 1, ParameterRole::kBias, {.center = 1}, kWidth}},
                        {kTable}};
    const std::vector<InstructionSet> sets = instruction_sets();
    backend_ = make_cpu_backend(pool_, *std::ranges::find(sets, true, &InstructionSet::supported));
    store = std::make_unique<LocalStore>(layout, read_optimizers(section, ModelFamily::kNetwork), 1, *backend_, pool_);
  }

  std::vector<float> dense() const {
    const float* weights = store->pull({{}}, Access::kRead).dense;
    return {weights, weights + kWidth + 1};
  }
  std::vector<float> row(Key key) const {
    const float* weights = store->pull({{key}}, Access::kTrain).rows.weights(0).data;
    return {weights, weights + kWidth};
  }
  // The same gradient for the dense weights and for one row, as the sum over two rows of a batch.
  void step(Key key, std::span<const float> gradient) const {
    Parameters& parameters = store->pull({{key}}, Access::kTrain);
    for (size_t i = 0; i < kWidth; ++i)
      parameters.dense_gradient[i] = parameters.rows.gradients(0)(0, i) = 2 * gradient[i];
    store->push({.weight = 2});
  }

 private:
  Yaml yaml_;
  ThreadPool pool_{1};
  std::unique_ptr<Backend> backend_;

 public:
  std::unique_ptr<LocalStore> store;
};

std::vector<PlainWeight> plain(std::span<const float> weights) {
  std::vector<PlainWeight> result;
  for (const float w : weights.first(kWidth)) result.push_back({w});
  return result;
}

double distance_to(std::span<const float> actual, const std::vector<PlainWeight>& expected) {
  std::vector<float> weights(kWidth);
  std::ranges::transform(expected, weights.begin(), &PlainWeight::w);
  return distance(actual.first(kWidth), weights);
}

TEST_CASE("each optimizer matches a plain double-precision version over 100 steps") {
  const std::string type = GENERATE("sgd", "momentum", "adagrad", "adam", "ftrl, l1: 0.3");
  CAPTURE(type);
  const Bench bench("optimizer: {lr: 0.02, l2: 0.1, type: " + type + "}");
  std::vector<PlainWeight> dense = plain(bench.dense());
  std::vector<PlainWeight> row = plain(bench.row(5));
  Random random(2);
  for (int t = 1; t <= 100; ++t) {
    const std::vector<float> gradient = random_floats(kWidth, random);
    bench.step(5, gradient);
    for (size_t i = 0; i < kWidth; ++i) {
      dense[i].step(bench.store->optimizers().dense, gradient[i], t);
      row[i].step(bench.store->optimizers().sparse, gradient[i], t);
    }
  }
  CHECK(distance_to(bench.dense(), dense) < 1e-5);
  CHECK(distance_to(bench.row(5), row) < 1e-5);
  CHECK(bench.dense().back() == Approx(1));  // L2 leaves the bias alone
}

TEST_CASE("sparse momentum, and any table that is not lazy, equal the dense optimizer") {
  const std::string options =
      GENERATE("type: momentum", "type: momentum, lazy: false, l2: 0.1", "type: adam, lazy: false, l2: 0.1");
  const Bench bench("sparse_optimizer: {lr: 0.02, " + options + "}");
  std::vector<PlainWeight> row = plain(bench.row(5));
  Random random(2);
  for (int t = 1; t <= 100; ++t) {
    const bool touched = random.below(6) == 0;
    const std::vector<float> gradient = random_floats(kWidth, random);
    bench.step(touched ? 5 : 6, gradient);
    for (size_t i = 0; i < kWidth; ++i) row[i].step(bench.store->optimizers().sparse, touched ? gradient[i] : 0, t);
    REQUIRE(distance_to(bench.row(5), row) < 1e-5);
  }
}

TEST_CASE("a lazy table leaves idle rows alone, and reading creates none") {
  const Bench bench("optimizer: {type: adam, l2: 0.1}");
  const std::vector<float> ones(kWidth, 1);
  bench.step(5, ones);
  const std::vector<float> before = bench.row(5);
  bench.step(6, ones);
  CHECK(bench.row(5) == before);

  Parameters& read = bench.store->pull({{7}}, Access::kRead);
  CHECK(read.unseen[0] == 1);
  CHECK(std::count(read.rows.weights(0).data, read.rows.weights(0).data + kWidth, 0.0F) == kWidth);
  CHECK(bench.store->row_count(0) == 2);
}

TEST_CASE("clipping bounds the norm of the whole gradient, and leaves a small one alone") {
  const float size = GENERATE(0.01F, 3.0F);
  const Bench bench("{optimizer: {type: sgd, lr: 1}, clip_norm: 0.5}");
  const float before = bench.row(5)[1];
  bench.step(5, std::vector(kWidth, size));
  CHECK(before - bench.row(5)[1] == Approx(std::min<double>(size, 0.5 / std::sqrt(2 * kWidth))).epsilon(1e-4));
}

TEST_CASE("schedules") {
  const auto at = [](const std::string& yaml, uint64_t step, size_t cuts = 0) {
    return read_schedule(Yaml(yaml).section(), "constant", 1000).at(step, cuts);
  };
  CHECK(at("{warmup_steps: 4}", 1) == 0.25);
  CHECK(at("{warmup_steps: 4}", 9) == 1);
  CHECK(at("{type: linear, steps: 10}", 1) == 1);
  CHECK(at("{type: linear, steps: 10}", 10) == Approx(0.1));
  CHECK(at("{type: linear, steps: 12, warmup_steps: 2, factor: 0.5}", 8) == Approx(0.75));
  CHECK(at("{type: linear, steps: 10, factor: 0.2}", 99) == Approx(0.2));
  CHECK(at("{type: exponential, steps: 10, factor: 0.5}", 21) == Approx(0.25));
  CHECK(at("{type: plateau, factor: 0.1}", 5, 2) == Approx(0.01));
}

}  // namespace
}  // namespace rectool::test
