#include "tests/support/backends.h"
#include "tests/support/catch.h"
#include "tests/support/fixtures.h"

namespace rectool::test {
namespace {

// Calls operations on random views of a few arrays, so that they depend on each other in every way: by row, through
// other columns or rows of one array, through a sum over the rows, and as a product's weights.
void call_at_random(Backend& backend, Random random, std::span<const Matrix> arrays, const uint32_t* indices) {
  const size_t rows = arrays.front().rows - 20;
  for (size_t left = 1 + random.below(300); left > 0; --left) {
    const size_t first = random.below(arrays.size());
    const auto view = [&](size_t nth, size_t height, size_t width) {
      const Matrix array = arrays[(first + nth) % arrays.size()];
      return array.row_range(random.below(4) == 0 ? random.below(20) : 0, height).columns(8 * random.below(2), width);
    };
    const size_t width = 8 + 8 * random.below(4);
    const Matrix x = view(0, rows, width);
    const Target y{view(1, rows, width), random.below(2) == 0};
    switch (random.below(8)) {
      case 0: backend.copy(x, y, 0.5F); break;
      case 1: backend.multiply({x, view(2, 1, width), y, 0.5F}); break;
      case 2: backend.copy(x, y.row_range(0, 1), 0.01F); break;
      case 3: backend.gemm({x, view(2, width, width), y, false, random.below(2) == 0, view(3, 1, width).data}); break;
      case 4: backend.gemm({x, view(2, rows, width), y.row_range(0, width), true}); break;
      case 5: backend.activate_backward(Activation::kRelu, x, view(2, rows, width), y); break;
      case 6: backend.gather(indices, x, y); break;
      default: backend.layer_norm({x, view(2, 1, width).data, view(3, 1, width).data}, y.matrix);
    }
    // This keeps the values finite.
    if (random.below(3) == 0) backend.activate(Activation::kTanh, y.matrix, y.matrix);
  }
}

TEST_CASE("operations that run together give the bits that they give one by one") {
  for_each_backend([](Backend& backend, Backend& twin) {
    for (uint64_t seed = 0; seed < 8; ++seed) {
      const auto result = [seed](Backend& on, bool together) {
        constexpr size_t kRows = 150;
        Arena arena(on, seed);
        std::vector<Matrix> arrays(6);
        for (Matrix& array : arrays) array = arena.matrix(kRows + 20, 40, 0.1F);
        std::vector<uint32_t> indices(kRows);
        for (uint32_t& index : indices) index = arena.random.below(kRows);
        const auto call_all = [&] { call_at_random(on, Random(seed), arrays, indices.data()); };
        together ? on.run_together(call_all) : call_all();
        return arena.contents();
      };
      CAPTURE(backend.name(), seed);
      CHECK(distance(result(twin, true), result(backend, false)) == 0);
    }
  });
}

TEST_CASE("an error among operations that run together leaves none for later") {
  for_each_backend([](Backend& backend, Backend& /*twin*/) {
    std::vector<float> values{1, 2};
    const Matrix both = packed(values.data(), 1, 2);
    const auto fail = [&] {
      backend.zero(both.columns(0, 1));
      throw std::runtime_error("stop");
    };
    CHECK_THROWS_WITH(backend.run_together(fail), "stop");
    backend.zero(both.columns(1, 1));
    CHECK(values == std::vector<float>{1, 0});
  });
}

}  // namespace
}  // namespace rectool::test
