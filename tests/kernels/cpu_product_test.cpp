#include <cmath>

#include "tests/support/backends.h"
#include "tests/support/catch.h"
#include "tests/support/fixtures.h"

namespace rectool::test {
namespace {

// A product of one column is too narrow for the sparse kernel.
TEST_CASE("skipping zeros changes no bit, and does not skip NaN") {
  for_each_backend([](Backend& backend, Backend& /*twin*/) {
    constexpr size_t kRows = 70;
    constexpr size_t kColumns = 100;
    constexpr size_t kDepth = 600;
    for (const int shape : {0, 1, 2, 3}) {
      const bool transposed = shape % 2 == 1;
      Arena arena(backend, 1);
      const Matrix a = transposed ? arena.matrix(kDepth, kRows) : arena.matrix(kRows, kDepth);
      const Matrix b = arena.matrix(kDepth, kColumns);
      const Matrix sparse = shape < 2 ? a : b;
      backend.activate(Activation::kRelu, sparse, sparse);
      std::vector<float> whole(kRows * kColumns);
      std::vector<float> by_column = whole;
      const Gemm op{a, b, assign(packed(whole.data(), kRows, kColumns)), transposed};
      backend.gemm(op);
      for (size_t c = 0; c < kColumns; ++c)
        backend.gemm({a, b.columns(c, 1), assign(packed(by_column.data(), kRows, kColumns).columns(c, 1)), transposed});
      CHECK(distance(whole, by_column) == 0);

      sparse(0, 0) = std::nanf("");
      backend.gemm(op);
      CHECK(std::isnan(whole.front()));
    }
  });
}

}  // namespace
}  // namespace rectool::test
