// Every operation of the tuned backend against the reference, on each instruction set that this machine has.
#include <deque>
#include <numeric>

#include "kernels/cpu/cpu_backend.h"
#include "kernels/reference/reference_backend.h"
#include "tests/support/catch.h"
#include "tests/support/fixtures.h"

namespace rectool::test {
namespace {

// Random matrices, padded so that a write outside a view shows up as a difference.
class Arena {
 public:
  explicit Arena(uint64_t seed) : random(seed) {}

  Matrix matrix(size_t rows, size_t cols) {
    const size_t stride = cols + random.below(3);
    return {storage_.emplace_back(random_floats(rows * stride, random)).data(), rows, cols, stride};
  }
  float* vector(size_t count) { return matrix(1, count).data; }
  Target target(size_t rows, size_t cols) { return {matrix(rows, cols), coin()}; }
  // Mostly small, to meet every remainder; sometimes large enough to be split into tasks.
  size_t size(size_t large = 150) { return 1 + random.below(random.below(3) == 0 ? large : 20); }
  bool coin() { return random.below(2) == 1; }

  std::vector<float> contents() const {
    std::vector<float> all;
    for (const auto& block : storage_) all.insert(all.end(), block.begin(), block.end());
    return all;
  }

  Random random;

 private:
  std::deque<std::vector<float>> storage_;
};

void check_against_reference(const std::function<void(Backend&, Arena&)>& operation, double tolerance = 2e-5) {
  ThreadPool one(1);
  ThreadPool three(3);
  for (uint64_t seed = 0; seed < 30; ++seed) {
    const auto run = [&](Backend& backend) {
      Arena arena(seed);
      operation(backend, arena);
      return arena.contents();
    };
    ReferenceBackend reference;
    const std::vector<float> expected = run(reference);
    for (const InstructionSet& isa : instruction_sets()) {
      if (!isa.supported) continue;
      CAPTURE(isa.name, seed);
      const std::vector<float> actual = run(*make_cpu_backend(one, isa));
      REQUIRE(distance(actual, expected) < tolerance);
      REQUIRE(distance(actual, run(*make_cpu_backend(three, isa))) == 0);
    }
  }
}

TEST_CASE("gemm") {
  check_against_reference(
      [](Backend& backend, Arena& arena) {
        const size_t m = arena.size(110);
        const size_t n = arena.size();
        const size_t k = arena.size(1100);
        Gemm op{.transpose_a = arena.coin(), .transpose_b = arena.coin(), .relu = arena.coin()};
        op.a = op.transpose_a ? arena.matrix(k, m) : arena.matrix(m, k);
        op.b = op.transpose_b ? arena.matrix(n, k) : arena.matrix(k, n);
        op.out = arena.target(m, n);
        if (arena.coin()) op.bias = arena.vector(n);
        backend.gemm(op);
      },
      1e-4);
}

TEST_CASE("multiply broadcasts and reduces along either axis") {
  check_against_reference(
      [](Backend& backend, Arena& arena) {
        const size_t rows = arena.size();
        const size_t cols = arena.size();
        for (int form = 0; form < 64; ++form) {
          const auto extent = [&](int bit, size_t full) { return (form >> bit & 1) != 0 ? 1 : full; };
          if (rows * cols > 400 && arena.random.below(8) != 0) continue;
          const ConstMatrix a = arena.matrix(extent(0, rows), extent(1, cols));
          const ConstMatrix b = arena.coin() ? arena.matrix(extent(2, rows), extent(3, cols)) : Matrix();
          backend.multiply({a, b, arena.target(extent(4, rows), extent(5, cols)), 0.5F});
        }
      },
      1e-4);
}

TEST_CASE("sum_squares") {
  check_against_reference([](Backend& backend, Arena& arena) {
    const Matrix x = arena.matrix(arena.coin() ? 1 : 2, arena.size(80'000));
    *arena.vector(1) = static_cast<float>(backend.sum_squares(x));
  });
}

TEST_CASE("activations and dropout") {
  check_against_reference([](Backend& backend, Arena& arena) {
    const size_t rows = arena.size();
    const size_t cols = arena.size();
    const Matrix x = arena.matrix(rows, cols);
    const Matrix y = arena.matrix(rows, cols);
    const auto function = static_cast<Activation>(arena.coin() ? 0 : arena.random.below(4));
    backend.activate(function, x, y);
    backend.activate_backward(function, y, x, arena.target(rows, cols));
    std::vector<uint32_t> positions(rows);
    for (uint32_t& position : positions) position = arena.random.below(1000);
    backend.dropout({0.3F, arena.random.next(), positions.data()}, x, arena.target(rows, cols));
  });
}

TEST_CASE("embedding bags") {
  check_against_reference([](Backend& backend, Arena& arena) {
    const size_t rows = arena.size(400);
    const size_t dim = arena.size(40);
    const std::array tables{arena.matrix(9, dim), arena.matrix(9, dim)};
    const std::array gradients{arena.matrix(9, dim), arena.matrix(9, dim)};
    std::array<std::vector<uint32_t>, 3> offsets;
    std::array<std::vector<uint32_t>, 3> indices;
    std::vector<Bag> bags;
    for (size_t slot = 0; slot < 3; ++slot) {
      offsets[slot].push_back(0);
      for (size_t row = 0; row < rows; ++row) {
        for (size_t left = arena.random.below(4); left > 0; --left) indices[slot].push_back(arena.random.below(9));
        offsets[slot].push_back(indices[slot].size());
      }
      const float* values = arena.coin() ? arena.vector(indices[slot].size()) : nullptr;
      bags.push_back({offsets[slot].data(), indices[slot].data(), values, arena.coin(), tables[slot % 2],
                      gradients[slot % 2], slot % 2, slot / 2 * dim});
    }
    backend.embed(bags, arena.matrix(rows, 2 * dim));
    backend.embed_backward(bags, arena.matrix(rows, 2 * dim));
  });
}

TEST_CASE("interactions of fields") {
  check_against_reference([](Backend& backend, Arena& arena) {
    const size_t rows = arena.size();
    const size_t dim = arena.size(40);
    const size_t fields = 2 + arena.random.below(6);
    const size_t pairs = fields * (fields - 1) / 2;
    const Matrix x = arena.matrix(rows, fields * dim);
    backend.fm(dim, x, arena.matrix(rows, 1));
    backend.pairwise_dots(dim, x, arena.matrix(rows, pairs));
    const Matrix slopes = arena.matrix(rows, pairs);
    backend.fm_backward(dim, x, slopes.columns(0, 1), arena.target(rows, x.cols));
    backend.pairwise_dots_backward(dim, x, slopes, arena.target(rows, x.cols));
  });
}

TEST_CASE("batch normalization") {
  check_against_reference([](Backend& backend, Arena& arena) {
    const size_t rows = 3 + arena.size();
    const size_t cols = arena.size();
    const Matrix x = arena.matrix(rows, cols);
    const Matrix moments = arena.matrix(2, cols);
    const Matrix sums = arena.matrix(2, cols);
    const Matrix dy = arena.matrix(rows, cols);
    backend.moments(x, moments.row(0), moments.row(1));
    const Normalization norm{moments.row(0), moments.row(1), arena.vector(cols), arena.vector(cols)};
    backend.normalize(norm, x, arena.matrix(rows, cols));
    backend.normalize_backward(norm, x, dy, arena.target(rows, cols), sums.row(0), sums.row(1));
  });
}

TEST_CASE("losses") {
  check_against_reference([](Backend& backend, Arena& arena) {
    const size_t rows = arena.size(400);
    std::vector<float> labels(rows);
    for (float& label : labels) label = static_cast<float>(arena.random.below(2));
    for (const LossKind kind : {LossKind::kLogistic, LossKind::kSoftmax, LossKind::kSquaredError}) {
      const size_t cols = kind == LossKind::kSoftmax ? 3 : 1;
      backend.loss({kind, arena.matrix(rows, cols), labels.data(), arena.vector(rows), 0.5F, arena.matrix(rows, cols),
                    arena.vector(rows), arena.matrix(rows, cols)});
    }
  });
}

TEST_CASE("optimizer steps") {
  check_against_reference([](Backend& backend, Arena& arena) {
    const UpdateRule rule{
        static_cast<OptimizerKind>(arena.random.below(5)), 0.1F, 0.5F, 0.01F, 0.02F, 0.9F, 0.99F, 0.01F, 2, 3};
    const size_t planes = 1 + state_size(rule.kind);
    const Matrix dense = arena.matrix(planes, arena.size(20'000));
    const size_t width = arena.size(40);
    const Matrix table = arena.matrix(arena.size(), planes * width);
    backend.zero(dense.row_range(1, planes - 1));
    backend.zero(table.columns(width, table.cols - width));
    std::vector<float*> rows;
    for (size_t row = table.rows; row-- > 0;) rows.push_back(table.row(row));
    for (int step = 0; step < 3; ++step) {
      backend.update(rule, dense, arena.vector(dense.cols));
      backend.update_rows(rule, rows, arena.matrix(table.rows, width));
    }
  });
}

TEST_CASE("ReLU passes NaN on, and an overflowing square is infinite") {
  ThreadPool pool(1);
  for (const InstructionSet& isa : instruction_sets()) {
    if (!isa.supported) continue;
    const auto backend = make_cpu_backend(pool, isa);
    std::vector<float> x(19, NAN);
    std::vector<float> y(19);
    const float one = 1;
    const auto is_nan = [](float value) { return std::isnan(value); };
    backend->activate(Activation::kRelu, packed(x.data(), 1, 19), packed(y.data(), 1, 19));
    CHECK(std::ranges::all_of(y, is_nan));
    backend->gemm(
        {.a = packed(&one, 1, 1), .b = packed(x.data(), 1, 19), .out = assign(packed(y.data(), 1, 19)), .relu = true});
    CHECK(std::ranges::all_of(y, is_nan));
    const float huge = 1e20F;
    CHECK(std::isinf(backend->sum_squares(packed(&huge, 1, 1))));
  }
}

TEST_CASE("dropout drops its share and keeps the mean") {
  constexpr size_t kSide = 200;
  std::vector<float> values(kSide * kSide, 1);
  std::vector<uint32_t> positions(kSide);
  std::iota(positions.begin(), positions.end(), 0);
  const Matrix x = packed(values.data(), kSide, kSide);
  ReferenceBackend().dropout({0.3F, 7, positions.data()}, x, assign(x));
  const auto count = static_cast<double>(values.size());
  CHECK(static_cast<double>(std::ranges::count(values, 0.0F)) / count == Approx(0.3).margin(0.01));
  CHECK(std::accumulate(values.begin(), values.end(), 0.0) / count == Approx(1).margin(0.015));
}

}  // namespace
}  // namespace rectool::test
