// What only a GPU's backend has.
#include <cmath>
#include <numeric>

#include "kernels/bf16.h"
#include "tests/gpu/gpu_backends.h"
#include "tests/support/backends.h"
#include "tests/support/catch.h"
#include "tests/support/fixtures.h"

namespace rectool::test {
namespace {

TEST_CASE("staged arrays stay whole while the host runs many batches ahead") {
  const std::unique_ptr<GpuBackend> gpu = open_test_gpu();
  Arena arena(*gpu, 0);
  float* sums = arena.place(std::vector<float>(12));
  std::vector<float> expected(12);
  for (size_t batch = 0; batch < expected.size(); ++batch) {
    gpu->next_batch();
    std::vector<ConstMatrix> staged;
    for (size_t array = 0; array < 4; ++array) {  // of sizes that overflow a chunk at different places
      const std::vector<float> values(1 + arena.random.below(150'000), static_cast<float>(batch + array));
      staged.push_back(packed(gpu->stage(std::span(values)), 1, values.size()));
      expected[batch] += values.front() * static_cast<float>(values.size());
    }
    for (const ConstMatrix& values : staged) gpu->copy(values, add_to(packed(sums + batch, 1, 1)));
  }
  CHECK(arena.contents() == expected);
}

TEST_CASE("layers share the order of their entries only while the keys stay the same") {
  const std::unique_ptr<GpuBackend> gpu = open_test_gpu();
  const bool staged = GENERATE(true, false);
  Arena arena(*gpu, 0);
  Arena given(*gpu, 0);
  constexpr size_t kRows = 200;
  const Matrix dy = packed(given.place(std::vector<float>(kRows, 1)), kRows, 1);
  uint32_t* const kept = given.place(std::vector<uint32_t>(kRows));
  const Matrix gradients = packed(arena.place(std::vector<float>(8)), 8, 1);
  for (uint32_t keys = 1; keys <= gradients.rows; ++keys) {
    if (staged) gpu->next_batch();
    gpu->time_kernels();
    std::vector<uint32_t> indices(kRows);
    std::vector<float> expected(gradients.rows);
    for (uint32_t row = 0; row < kRows; ++row) expected[indices[row] = row % keys] += 2;
    gpu->upload(indices.data(), kept, kRows * sizeof(uint32_t));
    const std::array bags{
        Bag{.indices = staged ? gpu->stage(std::span(indices)) : kept, .gradients = gradients, .entries = kRows}};
    gpu->zero(gradients);
    gpu->kernel_times();  // The timer leaves out what comes before its first reading.
    for (int layer = 0; layer < 2; ++layer) gpu->embed_backward(bags, dy);
    CHECK(arena.contents() == expected);
    const std::vector<KernelTime> times = gpu->kernel_times();
    const auto sorts = std::ranges::find(times, "sort_entries", &KernelTime::name);
    REQUIRE(sorts != times.end());
    CHECK(sorts->launches == (staged ? 1 : 2));
  }
}

TEST_CASE("a guard clips what may be clipped, and after an overflow lets nothing pass") {
  const std::unique_ptr<GpuBackend> gpu = open_test_gpu();
  Arena arena(*gpu, 0);
  const Matrix weights = packed(arena.place(std::vector<float>{0, 0}), 1, 2);
  const auto step = [&](uint64_t number, const std::vector<float>& gradient, double clip_norm, bool clippable) {
    const ConstMatrix staged = packed(gpu->stage(std::span(gradient)), 1, 2);
    gpu->guard_updates(std::vector{staged.columns(0, 1), staged.columns(1, 1)}, clip_norm, number);
    gpu->update({.rate = 1, .gradient_scale = 0.5F, .clippable = clippable}, weights, staged.data);
    return arena.contents();
  };
  CHECK(step(1, {6, 8}, 100, true) == std::vector<float>{-3, -4});
  CHECK(distance(step(2, {6, 8}, 1, true), std::vector{-3.6F, -4.8F}) < 1e-6);
  const std::vector<float> last = step(3, {6, 8}, 1, false);
  CHECK(distance(last, std::vector{-6.6F, -8.8F}) < 1e-6);
  CHECK_FALSE(gpu->overflowed_step());
  CHECK(step(4, {1, GENERATE(NAN, 1e20F)}, 1, true) == last);
  CHECK(step(5, {1, 1}, 1, false) == last);
  CHECK(gpu->overflowed_step() == 4U);
}

TEST_CASE("rows are read, written and coasted by address") {
  const std::unique_ptr<GpuBackend> gpu = open_test_gpu();
  Arena arena(*gpu, 0);
  float* table = arena.place(std::vector<float>(4));  // two rows of a weight and its velocity
  const Matrix read = packed(arena.place(std::vector<float>{9, 9, 9}), 3, 1);
  const std::vector<float*> rows{table + 2, table, nullptr};
  const std::vector<float> values{1, 10, 2, 20};
  const std::vector<MomentumCatchUp> catch_ups{{0.5F, 0.25F}, {2, 0.5F}, {}};
  float* const* staged_rows = gpu->stage(std::span(rows));
  const MomentumCatchUp* staged_coasts = gpu->stage(std::span(catch_ups));
  gpu->write_rows(staged_rows, packed(gpu->stage(std::span(values)), 2, 2));
  gpu->read_rows(staged_rows, staged_coasts, read);
  // The row first moves to 6 with a velocity of 2.5, and then takes a step that adds nothing but that velocity.
  gpu->update_listed_rows({.kind = OptimizerKind::kMomentum, .beta1 = 1}, staged_rows, staged_coasts,
                          read.row_range(2, 1));
  CHECK(arena.contents() == std::vector<float>{2, 20, 8.5F, 2.5F, 6, 42, 0});
}

TEST_CASE("tensor cores give a product to their formats' precision", "[tensor cores]") {
  const auto product = [](Precision precision) {
    const std::unique_ptr<GpuBackend> gpu = open_test_gpu(precision);
    Arena arena(*gpu, 1);
    gpu->gemm({arena.matrix(64, 64, 0.2F), arena.matrix(64, 64), arena.target(64, 64)});
    return arena.contents();
  };
  const std::vector<float> exact = product(Precision::kFloat32);
  CHECK(distance(product(Precision::kTf32), exact) < 5e-3);
  CHECK(distance(product(Precision::kBf16), exact) < 4e-2);
}

TEST_CASE("tensor cores give a large product of odd sizes, which is padded for them", "[tensor cores]") {
  const Precision precision = GENERATE(Precision::kTf32, Precision::kBf16);
  const auto product = [](Precision arithmetic, uint64_t seed) {
    const std::unique_ptr<GpuBackend> gpu = open_test_gpu(arithmetic);
    Arena arena(*gpu, seed);
    const auto size = [&] { return 128 + (arena.coin() ? 0 : arena.random.below(16)); };
    const size_t m = size();
    const size_t n = size();
    const size_t k = size();
    Gemm op{.transpose_a = arena.coin(), .transpose_b = arena.coin(), .relu = arena.coin()};
    op.a = op.transpose_a ? arena.matrix(k, m, 0.1F) : arena.matrix(m, k, 0.1F);
    op.b = op.transpose_b ? arena.matrix(n, k) : arena.matrix(k, n);
    op.out = arena.target(m, n);
    if (arena.coin()) op.bias = arena.vector(n);
    gpu->gemm(op);
    return arena.contents();
  };
  for (uint64_t seed = 0; seed < 16; ++seed) {
    CAPTURE(seed);
    CHECK(distance(product(precision, seed), product(Precision::kFloat32, seed)) <
          (precision == Precision::kTf32 ? 5e-3 : 2e-2));
  }
}

// Two layers, forward and back, with what passes between them in `storage`. It gives the results that are floats in any
// case.
std::vector<float> two_layers(GpuBackend& gpu, uint64_t seed, Storage storage) {
  Arena arena(gpu, seed);
  const size_t rows = arena.size();
  const size_t units = arena.width();
  const Matrix x = arena.matrix(rows, 13);
  const Matrix first = arena.matrix(13, units);
  const Matrix second = arena.matrix(units, 3);
  const Matrix dy = arena.matrix(rows, 3);
  const Matrix bias = packed(arena.vector(units), 1, units);
  // A card may round a product to bf16 before it adds the bias, and so open a unit that is near 0. With halves, that
  // product is exact.
  for (const Matrix& factor : {x, first, bias}) {
    std::vector<float> halves(factor.rows * factor.stride);
    for (float& value : halves) value = std::round(arena.random.symmetric(2.4F)) / 2;
    gpu.upload(halves.data(), factor.data, ((factor.rows - 1) * factor.stride + factor.cols) * sizeof(float));
  }
  Arena between(gpu, seed);
  const Matrix hidden = between.matrix(rows, units);
  const Matrix d_hidden = between.matrix(rows, units);
  gpu.gemm({.a = x,
            .b = first,
            .out = assign(hidden),
            .bias = bias.data,
            .relu = true,
            .may_clear_nan = arena.coin(),
            .out_storage = storage});
  gpu.gemm({.a = hidden, .b = second, .out = arena.target(rows, 3), .a_storage = storage});
  gpu.gemm({.a = hidden, .b = dy, .out = arena.target(units, 3), .transpose_a = true, .a_storage = storage});
  gpu.gemm({.a = dy, .b = second, .out = assign(d_hidden), .transpose_b = true, .out_storage = storage});
  gpu.bias_relu_backward({hidden, d_hidden, arena.target(1, units), storage});
  gpu.gemm({.a = x, .b = d_hidden, .out = arena.target(13, units), .transpose_a = true, .b_storage = storage});
  return arena.contents();
}

TEST_CASE("storing a layer as bf16 changes only its rounding", "[tensor cores]") {
  const std::unique_ptr<GpuBackend> gpu = open_test_gpu(Precision::kBf16);
  for (uint64_t seed = 0; seed < 20; ++seed) {
    CAPTURE(seed);
    CHECK(distance(two_layers(*gpu, seed, Storage::kBf16), two_layers(*gpu, seed, Storage::kFloat)) < 0.05);
  }
}

// One row more than a grid's second and third dimensions can count.
TEST_CASE("a batch of 65,537 rows", "[large]") {
  check_against_reference(
      [](Backend& backend, Arena& arena) {
        constexpr size_t kRows = 65'537;
        constexpr size_t kDim = 4;
        std::vector<Bag> bags;
        for (const size_t keys : {1, 30'000}) {
          std::vector<uint32_t> indices(kRows);
          for (uint32_t& index : indices) index = arena.random.below(1 + arena.random.below(keys));
          bags.push_back({.indices = arena.place(indices),
                          .rows = arena.matrix(keys, kDim),
                          .gradients = arena.matrix(keys, kDim),
                          .table = bags.size(),
                          .column = bags.size() * kDim,
                          .entries = kRows});
        }
        const Matrix x = arena.matrix(kRows, 2 * kDim);
        const Matrix dx = arena.matrix(kRows, 2 * kDim, 0.01F);
        const Matrix dy = arena.matrix(kRows, 1, 0.01F);
        const Matrix hidden = arena.matrix(kRows, 2 * kDim);
        backend.embed(bags, x);
        backend.pairwise_dots(kDim, x, arena.matrix(kRows, 1));
        backend.fm(kDim, x, arena.matrix(kRows, 1));
        backend.gemm({.a = x, .b = arena.matrix(x.cols, 3), .out = arena.target(kRows, 3), .bias = arena.vector(3)});
        backend.bias_relu_backward({hidden, dx, arena.target(1, x.cols)});
        backend.gemm({.a = x, .b = dx, .out = arena.target(x.cols, x.cols), .transpose_a = true});
        backend.pairwise_dots_backward(kDim, x, dy, add_to(dx));
        backend.fm_backward(kDim, x, dy, add_to(dx));
        backend.embed_backward(bags, dx);
      },
      1e-4, 1);
}

}  // namespace
}  // namespace rectool::test
