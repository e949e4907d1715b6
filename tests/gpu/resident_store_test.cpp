// The tables on the GPU, against those on the host, under the same random operations.
#include "core/gpu/resident_store.h"

#include <set>

#include "kernels/reference/reference_backend.h"
#include "tests/gpu/gpu_backends.h"
#include "tests/support/catch.h"
#include "tests/support/fixtures.h"

namespace rectool::test {
namespace {

const Layout kLayout{.tables = {{"narrow", {{"weight", 0, 1, {.bound = 0.5F}}}},
                                {"often_empty", {{"weight", 0, 1, {.bound = 0.5F}}}},
                                {"wide", {{"weight", 0, 1, {}}, {"vector", 1, 36, {.bound = 0.03F}}}}}};

// Some keys come back often and others hardly ever. They include 0, which is also what an empty slot holds.
KeySets random_keys(Random& random) {
  KeySets keys;
  for (const size_t most : {2000, random.below(2) == 0 ? 1 : 5, 60}) {
    std::set<Key> different;
    for (size_t left = random.below(most); left > 0; --left)
      different.insert(0 - random.below(1 + random.below(4 * most)));
    keys.emplace_back(different.begin(), different.end());
  }
  return keys;
}

std::vector<float> pulled_weights(Backend& backend, Parameters& parameters) {
  const std::span<const float> weights = parameters.rows.all_weights();
  std::vector<float> values(weights.size());
  backend.download(packed(weights.data(), 1, weights.size()), values.data());
  return values;
}

RowBlock all_rows(ParameterStore& store, size_t table) {
  RowBlock all;
  store.export_rows(table, [&](const RowBlock& block) {
    for (size_t row = 0; row < block.keys.size(); ++row)
      all.append(block, row, block.values.size() / block.keys.size());
  });
  return all;
}

void require_same_rows(ParameterStore& store, ParameterStore& expected, double tolerance) {
  for (size_t table = 0; table < kLayout.tables.size(); ++table) {
    const RowBlock ours = all_rows(store, table);
    const RowBlock theirs = all_rows(expected, table);
    REQUIRE(store.row_count(table) == theirs.keys.size());
    REQUIRE((ours.keys == theirs.keys));
    REQUIRE((ours.steps == theirs.steps));
    REQUIRE(distance(ours.values, theirs.values) <= tolerance);
  }
}

TEST_CASE("the GPU's tables are the host's, through growth, reads, expiry and a copy") {
  const Optimizer sparse = GENERATE(Optimizer{.kind = OptimizerKind::kMomentum, .lr = 0.1, .beta1 = 0.9},
                                    Optimizer{.kind = OptimizerKind::kSgd, .lr = 0.1, .l2 = 0.1, .lazy = false});
  const std::unique_ptr<GpuBackend> gpu = open_test_gpu();
  ReferenceBackend host;
  ThreadPool pool(1);
  LocalStore expected(kLayout, {.sparse = sparse}, 7, host, pool);
  ResidentStore store(kLayout, {.sparse = sparse}, 7, 1e6, *gpu, pool);
  Random random(1);
  for (int step = 0; step < 40; ++step) {
    CAPTURE(step);
    const KeySets keys = random_keys(random);
    const Access access = step % 4 == 1 ? Access::kRead : Access::kTrain;
    Parameters& theirs = expected.pull(keys, access);
    Parameters& ours = store.pull(keys, access);
    // A new row is the same to the bit.
    REQUIRE(distance(pulled_weights(*gpu, ours), pulled_weights(host, theirs)) <= (step == 0 ? 0 : 1e-5));
    REQUIRE(ours.unseen == theirs.unseen);
    if (access == Access::kRead) continue;

    const std::vector<float> gradient = random_floats(ours.rows.all_gradients().cols, random, 1);
    host.upload(gradient.data(), theirs.rows.all_gradients().data, std::span(gradient).size_bytes());
    gpu->upload(gradient.data(), ours.rows.all_gradients().data, std::span(gradient).size_bytes());
    const Update update{.weight = step % 7 == 6 ? 0.0 : 1.0};
    expected.push(update);
    store.push(update);
    for (size_t table = 0; table < keys.size() && step % 10 == 8; ++table)
      REQUIRE(store.drop_idle_rows(table, 3) == expected.drop_idle_rows(table, 3));
  }
  require_same_rows(store, expected, 1e-5);

  ResidentStore copy(kLayout, {.sparse = sparse}, 8, 1e6, *gpu, pool);
  for (size_t table = 0; table < kLayout.tables.size(); ++table) copy.import_rows(table, all_rows(store, table));
  require_same_rows(copy, store, 0);
}

TEST_CASE("rows that outgrow the budget are an error before anything can be saved") {
  const std::unique_ptr<GpuBackend> gpu = open_test_gpu();
  ThreadPool pool(1);
  ResidentStore store(kLayout, {}, 7, 3 * sizeof(float), *gpu, pool);
  store.pull({{1, 2}, {3}, {}}, Access::kTrain);
  store.push({.weight = 1});
  CHECK(store.row_count(0) == 2);
  store.pull({{1, 4}, {}, {}}, Access::kTrain);
  store.push({.weight = 1});
  CHECK_THROWS_WITH(store.export_dense(), Says("outgrown"));
  CHECK_THROWS_WITH(all_rows(store, 0), Says("outgrown"));
}

}  // namespace
}  // namespace rectool::test
