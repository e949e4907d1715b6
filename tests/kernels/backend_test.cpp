// Every operation of the backends under test, against the reference.
#include <algorithm>
#include <numeric>

#include "kernels/reference/reference_backend.h"
#include "tests/support/backends.h"
#include "tests/support/catch.h"
#include "tests/support/fixtures.h"

namespace rectool::test {
namespace {

TEST_CASE("gemm") {
  check_against_reference(
      [](Backend& backend, Arena& arena) {
        const size_t m = arena.size(110);
        const size_t n = arena.size();
        const size_t k = arena.size(1100);
        Gemm op{.transpose_a = arena.coin(),
                .transpose_b = arena.coin(),
                .relu = arena.coin(),
                .may_clear_nan = arena.coin()};
        op.a = op.transpose_a ? arena.matrix(k, m) : arena.matrix(m, k);
        op.b = op.transpose_b ? arena.matrix(n, k) : arena.matrix(k, n);
        op.out = arena.target(m, n + 1).columns(arena.random.below(2), n);
        if (!op.transpose_b) op.b = arena.matrix(k, n + 1).columns(arena.random.below(2), n);
        if (arena.coin()) op.bias = arena.vector(n);
        backend.gemm(op);
      },
      1e-4);
}

TEST_CASE("gemm where either operand is largely zeros") {
  check_against_reference(
      [](Backend& backend, Arena& arena) {
        const size_t m = 30 + arena.random.below(110);
        const size_t n = 30 + arena.random.below(110);
        const size_t k = (size_t{1} << 19) / (m * n) + arena.size(100);
        Gemm op{.transpose_a = arena.coin(), .transpose_b = arena.coin(), .relu = arena.random.below(4) == 0};
        const Matrix a = op.transpose_a ? arena.matrix(k, m) : arena.matrix(m, k);
        const Matrix b = op.transpose_b ? arena.matrix(n, k) : arena.matrix(k, n);
        const Matrix sparse = arena.coin() ? a : b;
        backend.activate(Activation::kRelu, sparse, sparse);
        op.a = a;
        op.b = b;
        op.out = arena.target(m, n + 1).columns(arena.random.below(2), n);
        if (op.relu) op.bias = arena.vector(n);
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
    arena.place(std::vector{static_cast<float>(backend.sum_squares(x))});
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
    backend.dropout({0.3F, arena.random.next(), arena.place(positions)}, x, arena.target(rows, cols));
  });
}

TEST_CASE("embedding bags") {
  check_against_reference([](Backend& backend, Arena& arena) {
    const size_t rows = arena.size(400);
    const size_t dim = arena.width(40);
    const std::array tables{arena.matrix(9, dim), arena.matrix(9, dim)};
    const std::array gradients{arena.matrix(9, dim), arena.matrix(9, dim)};
    std::array<std::vector<uint32_t>, 3> offsets;
    std::array<std::vector<uint32_t>, 3> indices;
    const bool one_table = arena.coin();  // of which the bags then use different columns
    std::vector<Bag> bags;
    for (size_t slot = 0; slot < 3; ++slot) {
      const bool plain = arena.random.below(3) == 0;
      offsets[slot].push_back(0);
      for (size_t row = 0; row < rows; ++row) {
        for (size_t left = plain ? 1 : arena.random.below(4); left > 0; --left)
          indices[slot].push_back(arena.random.below(9));
        offsets[slot].push_back(indices[slot].size());
      }
      const float* values = !plain && arena.coin() ? arena.vector(indices[slot].size()) : nullptr;
      bags.push_back({plain ? nullptr : arena.place(offsets[slot]), arena.place(indices[slot]), values, arena.coin(),
                      tables[slot % 2], gradients[slot % 2], one_table ? 0 : slot % 2, slot / 2 * dim,
                      indices[slot].size()});
    }
    backend.embed(bags, arena.matrix(rows, 2 * dim));
    backend.embed_backward(bags, arena.matrix(rows, 2 * dim));
  });
}

// As BatchRows lays them out: back to back, so a table without keys starts where the next one does.
TEST_CASE("embedding bags of several tables, of which some have no key in the batch") {
  check_against_reference([](Backend& backend, Arena& arena) {
    constexpr size_t kTables = 6;
    const size_t rows = arena.random.below(4) == 0 ? 1 : arena.size(3000);
    const size_t dim = arena.width(20);
    const Matrix weights = arena.matrix(kTables * 5, dim);
    const Matrix gradients = arena.matrix(kTables * 5, dim);
    std::vector<Bag> bags;
    for (size_t table = 0, first_key = 0; table < kTables; ++table) {
      const size_t keys = arena.coin() ? 0 : 1 + arena.random.below(5);
      const bool one_per_row = keys > 0 && arena.coin();
      std::vector<uint32_t> offsets{0};
      std::vector<uint32_t> indices;
      for (size_t row = 0; row < rows; ++row) {
        const size_t count = one_per_row ? 1 : arena.random.below(keys == 0 ? 1 : 3);
        for (size_t i = 0; i < count; ++i) indices.push_back(arena.random.below(keys));
        offsets.push_back(indices.size());
      }
      bags.push_back({.offsets = one_per_row ? nullptr : arena.place(offsets),
                      .indices = arena.place(indices),
                      .values = arena.coin() ? arena.vector(indices.size() + 1) : nullptr,
                      .mean = arena.coin(),
                      .rows = weights.row_range(first_key, keys),
                      .gradients = gradients.row_range(first_key, keys),
                      .table = table,
                      .column = table * dim,
                      .entries = indices.size()});
      first_key += keys;
    }
    backend.embed(bags, arena.matrix(rows, kTables * dim));
    backend.embed_backward(bags, arena.matrix(rows, kTables * dim, 0.1F));
  });
}

TEST_CASE("the way back through a bias and ReLU") {
  check_against_reference([](Backend& backend, Arena& arena) {
    const size_t rows = arena.size();
    const size_t cols = arena.width();
    backend.bias_relu_backward({arena.matrix(rows, cols), arena.matrix(rows, cols), arena.target(1, cols)});
  });
}

TEST_CASE("pairwise dots of many fields, and of wide ones") {
  check_against_reference([](Backend& backend, Arena& arena) {
    const size_t rows = 1 + arena.random.below(3);
    const size_t dim = arena.width(20) + (arena.coin() ? 64 + 64 * arena.random.below(2) : 0);
    const size_t fields = 25 + arena.random.below(arena.coin() ? 10 : 50);
    const size_t pairs = fields * (fields - 1) / 2;
    const Matrix x = arena.matrix(rows, fields * dim, 0.5F);
    backend.pairwise_dots(dim, x, arena.matrix(rows, pairs));
    backend.pairwise_dots_backward(dim, x, arena.matrix(rows, pairs), arena.target(rows, x.cols));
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

TEST_CASE("the inverse root") {
  check_against_reference([](Backend& backend, Arena& arena) {
    const size_t rows = arena.size(400);
    std::vector<float> squares(rows);
    for (float& square : squares) square = 0.1F + static_cast<float>(arena.random.uniform());
    const Matrix y = arena.matrix(rows, 1);
    backend.activate(Activation::kInverseRoot, packed(arena.place(squares), rows, 1), y);
    backend.activate_backward(Activation::kInverseRoot, y, arena.matrix(rows, 1), arena.target(rows, 1));
  });
}

TEST_CASE("the sampled softmax") {
  check_against_reference([](Backend& backend, Arena& arena) {
    const size_t users = arena.size(300);
    const size_t negatives = arena.size();
    const size_t items = negatives + arena.size();
    const size_t dim = arena.width(70);
    const auto draw_lists = [&](size_t least, size_t bound) {
      std::vector<uint32_t> offsets{0};
      std::vector<uint32_t> values;
      for (size_t user = 0; user < users; ++user) {
        for (size_t left = least + arena.random.below(40); left > 0; --left)
          values.push_back(arena.random.below(bound));
        offsets.push_back(values.size());
      }
      return std::pair(RowLists{arena.place(offsets), arena.place(values)}, values.size());
    };
    const RowLists masked = draw_lists(0, negatives).first;
    const auto [own, owned] = draw_lists(1, items);
    std::vector<float> weights(owned);
    for (float& weight : weights) weight = 0.1F * static_cast<float>(arena.random.below(3));
    backend.sampled_softmax({arena.matrix(users, dim), arena.matrix(items, dim), arena.matrix(users, negatives, 5),
                             masked, own, arena.place(weights), arena.vector(owned), arena.vector(users)});
  });
}

TEST_CASE("losses") {
  check_against_reference([](Backend& backend, Arena& arena) {
    const size_t rows = arena.size(400);
    std::vector<float> labels(rows);
    for (float& label : labels) label = static_cast<float>(arena.random.below(2));
    for (const LossKind kind : {LossKind::kLogistic, LossKind::kSoftmax, LossKind::kSquaredError}) {
      const size_t cols = kind == LossKind::kSoftmax ? 3 : 1;
      backend.loss({kind, arena.matrix(rows, cols), arena.place(labels), arena.vector(rows), 0.5F,
                    arena.matrix(rows, cols), arena.vector(rows), arena.matrix(rows, cols)});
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
  for_each_backend([](Backend& backend, Backend& /*twin*/) {
    constexpr size_t kWidth = 19;
    Arena given(backend, 0);
    Arena results(backend, 0);
    const Matrix x = packed(given.place(std::vector<float>(kWidth, NAN)), 1, kWidth);
    const auto result = [&] { return packed(results.place(std::vector<float>(kWidth)), 1, kWidth); };
    backend.activate(Activation::kRelu, x, result());
    backend.gemm({.a = given.matrix(1, 1), .b = x, .out = assign(result()), .relu = true});
    CHECK(std::ranges::all_of(results.contents(), [](float value) { return std::isnan(value); }));
    CHECK(std::isinf(backend.sum_squares(packed(given.place(std::vector{1e20F}), 1, 1))));
  });
}

TEST_CASE("a softmax passes NaN on, wherever it stands") {
  for_each_backend([](Backend& backend, Backend& /*twin*/) {
    constexpr uint32_t kEntries = 19;
    for (uint32_t place = 0; place < kEntries; ++place) {
      Arena given(backend, 0);
      Arena results(backend, 0);
      std::vector<float> scores(kEntries, 1);
      scores[place] = NAN;
      backend.segment_softmax({.offsets = given.place(std::vector<uint32_t>{0, kEntries}), .count = 1},
                              given.place(scores), results.place(std::vector<float>(kEntries)));
      CHECK(std::ranges::all_of(results.contents(), [](float value) { return std::isnan(value); }));
    }
  });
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
