#include "tests/support/backends.h"

#include <fmt/format.h>

#include "kernels/reference/reference_backend.h"
#include "tests/support/catch.h"
#include "tests/support/fixtures.h"

namespace rectool::test {

Matrix Arena::matrix(size_t rows, size_t cols, float bound) {
  const size_t stride = round_up(cols, unit_) + unit_ * random.below(3);
  const Matrix made{place(random_floats(rows * stride, random, bound)), rows, cols, stride};
  floats_.back() = made;
  return made;
}

std::vector<float> Arena::contents() const {
  std::vector<float> all;
  for (const Matrix& array : floats_) {
    const size_t count = array.rows * array.stride;
    all.resize(all.size() + count);
    backend_.download(packed(array.data, 1, count), all.data() + all.size() - count);
  }
  return all;
}

std::string Arena::locate(size_t element) const {
  std::string text;
  size_t start = 0;
  for (const Matrix& array : floats_) {
    text += fmt::format("\n{} x {}, stride {}", array.rows, array.cols, array.stride);
    const size_t end = start + array.rows * array.stride;
    if (element >= start && element < end)
      text += fmt::format("  <- row {}, column {}", (element - start) / array.stride, (element - start) % array.stride);
    start = end;
  }
  return text;
}

void check_against_reference(const std::function<void(Backend&, Arena&)>& operation, double tolerance, uint64_t seeds) {
  const auto run = [&](Backend& backend, uint64_t seed) {
    Arena arena(backend, seed);
    operation(backend, arena);
    return arena.contents();
  };
  ReferenceBackend reference;
  std::vector<std::vector<float>> expected;
  for (uint64_t seed = 0; seed < seeds; ++seed) expected.push_back(run(reference, seed));
  for_each_backend([&](Backend& backend, Backend& twin) {
    for (uint64_t seed = 0; seed < seeds; ++seed) {
      CAPTURE(backend.name(), seed);
      Arena arena(backend, seed);
      operation(backend, arena);
      const std::vector<float> actual = arena.contents();
      const auto require_near = [&](const std::vector<float>& other, double most, const char* whose) {
        if (distance(actual, other) <= most) {
          SUCCEED();
          return;
        }
        size_t at = 0;
        while (at < actual.size() && distance({&actual[at], 1}, {&other.at(at), 1}) <= most) ++at;
        FAIL(fmt::format("{} where {} has {}, in the arrays{}", actual.at(at), whose, other[at], arena.locate(at)));
      };
      require_near(expected[seed], tolerance, "the reference");
      require_near(run(twin, seed), 0, "a second run");
    }
  });
}

}  // namespace rectool::test
