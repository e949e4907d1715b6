// What only a GPU's backend has.
#include <cmath>
#include <numeric>

#include "kernels/gpu.h"
#include "tests/support/backends.h"
#include "tests/support/catch.h"
#include "tests/support/fixtures.h"

namespace rectool::test {
namespace {

TEST_CASE("staged arrays stay whole while the host runs many batches ahead") {
  const std::unique_ptr<GpuBackend> gpu = open_gpu(0, Precision::kFloat32);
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

TEST_CASE("a guard clips what may be clipped, and after an overflow lets nothing pass") {
  const std::unique_ptr<GpuBackend> gpu = open_gpu(0, Precision::kFloat32);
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
  const std::unique_ptr<GpuBackend> gpu = open_gpu(0, Precision::kFloat32);
  Arena arena(*gpu, 0);
  float* table = arena.place(std::vector<float>(4));  // two rows of a weight and its velocity
  const Matrix read = packed(arena.place(std::vector<float>{9, 9, 9}), 3, 1);
  const std::vector<float*> rows{table + 2, table, nullptr};
  const std::vector<float> values{1, 10, 2, 20};
  const std::vector<Coast> coasts{{0.5F, 0.25F}, {2, 0.5F}, {}};
  gpu->write_rows(std::span(rows).first(2), packed(gpu->stage(std::span(values)), 2, 2));
  gpu->read_rows(rows, coasts, read);
  gpu->coast_rows(std::span(rows).first(1), coasts, 1);
  CHECK(arena.contents() == std::vector<float>{2, 20, 6, 2.5F, 6, 42, 0});
}

TEST_CASE("tensor cores give a product to their formats' precision") {
  const auto product = [](Precision precision) {
    const std::unique_ptr<GpuBackend> gpu = open_gpu(0, precision);
    Arena arena(*gpu, 1);
    gpu->gemm({arena.matrix(64, 64, 0.2F), arena.matrix(64, 64), arena.target(64, 64)});
    return arena.contents();
  };
  const std::vector<float> exact = product(Precision::kFloat32);
  CHECK(distance(product(Precision::kTf32), exact) < 5e-3);
  CHECK(distance(product(Precision::kBf16), exact) < 4e-2);
}

}  // namespace
}  // namespace rectool::test
