#include "tests/support/backends.h"

#include "kernels/reference/reference_backend.h"
#include "tests/support/catch.h"
#include "tests/support/fixtures.h"

namespace rectool::test {

Matrix Arena::matrix(size_t rows, size_t cols, float bound) {
  const size_t stride = cols + random.below(3);
  return {place(random_floats(rows * stride, random, bound)), rows, cols, stride};
}

std::vector<float> Arena::contents() const {
  std::vector<float> all;
  for (const Matrix& block : floats_) {
    all.resize(all.size() + block.cols);
    backend_.download(block, all.data() + all.size() - block.cols);
  }
  return all;
}

void check_against_reference(const std::function<void(Backend&, Arena&)>& operation, double tolerance) {
  const auto run = [&](Backend& backend, uint64_t seed) {
    Arena arena(backend, seed);
    operation(backend, arena);
    return arena.contents();
  };
  ReferenceBackend reference;
  std::vector<std::vector<float>> expected;
  for (uint64_t seed = 0; seed < 30; ++seed) expected.push_back(run(reference, seed));
  for_each_backend([&](Backend& backend, Backend& twin) {
    for (uint64_t seed = 0; seed < expected.size(); ++seed) {
      CAPTURE(backend.name(), seed);
      const std::vector<float> actual = run(backend, seed);
      REQUIRE(distance(actual, expected[seed]) < tolerance);
      REQUIRE(distance(actual, run(twin, seed)) == 0);
    }
  });
}

}  // namespace rectool::test
