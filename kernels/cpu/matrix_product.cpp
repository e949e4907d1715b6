#include "kernels/cpu/matrix_product.h"

#include <array>
#include <numeric>

#include "kernels/prefetch.h"
#include "kernels/random.h"

namespace rectool {
namespace {

// A dense tile: its rows of A stay in L2 while each panel of B passes through L1.
constexpr size_t kDenseTileRows = 8 * kGemmStripRows;
constexpr size_t kDenseTileColumns = 128;
constexpr size_t kTilesPerThread = 6;

// The sparse kernel loads a vector for each multiply-add. On AVX2 it draws level when 0.8 of the values are not zero.
constexpr double kDensestSparse = 0.7;
// Transposing the result costs about as much as this share of density.
constexpr double kSwapCost = 0.1;
constexpr size_t kMinSparseWork = size_t{1} << 19;

// The share of values that are not zero, from a few cache lines.
double density(ConstMatrix x) {
  constexpr size_t kProbes = 8;
  const size_t run = std::min<size_t>(16, x.cols);
  Random random(0);
  std::array<const float*, kProbes> probes{};
  for (const float*& probe : probes) {
    probe = x.row(random.below(x.rows)) + random.below(x.cols / run) * run;
    prefetch(probe);
  }
  size_t found = 0;
  for (const float* values : probes) {
    for (size_t i = 0; i < run; ++i) found += static_cast<size_t>(values[i] != 0);
  }
  return static_cast<double>(found) / static_cast<double>(kProbes * run);
}

}  // namespace

void MatrixProduct::operator()(const Gemm& op) {
  const Plan chosen = plan(op);
  const Operand given_a{op.a, op.transpose_a};
  const Operand given_b{op.b, op.transpose_b};
  const Operand a = chosen.swapped ? given_b.flipped() : given_a;
  const Operand b = chosen.swapped ? given_a.flipped() : given_b;
  for (size_t first = 0; first < op.depth(); first += kGemmDepth) {
    const size_t depth = std::min(kGemmDepth, op.depth() - first);
    const bool last = first + depth == op.depth();
    run_tiles({.a = a.columns(first, depth).stored.data,
               .a_row_stride = a.transposed ? 1 : a.stored.stride,
               .a_depth_stride = a.transposed ? a.stored.stride : 1,
               .panels = panels_of(b.row_range(first, depth), chosen.panel_width, op.b_is_constant && !chosen.swapped),
               .panel_width = chosen.panel_width,
               .depth = depth,
               .out = {op.out.matrix, op.out.accumulate || first > 0},
               .transpose_out = chosen.swapped,
               .bias = last ? op.bias : nullptr,
               .relu = last && op.relu},
              chosen.sparse);
  }
}

MatrixProduct::Plan MatrixProduct::plan(const Gemm& op) const {
  const Plan dense{.panel_width = 2 * simd_.lanes};
  const Matrix out = op.out.matrix;
  if (out.rows * out.cols * op.depth() < kMinSparseWork) return dense;
  const size_t narrowest = kMinSparseVectors * simd_.lanes;
  const bool swappable = op.bias == nullptr && !op.relu && out.rows >= narrowest;
  const double straight = out.cols >= narrowest ? density(op.a) : 1;
  const double swapped = swappable ? density(op.b) + kSwapCost : 1;
  if (std::min(straight, swapped) > kDensestSparse) return dense;
  return {true, swapped < straight, sparse_panel_width(swapped < straight ? out.rows : out.cols)};
}

// A value of A costs each panel its vectors, padding included, and about one more.
size_t MatrixProduct::sparse_panel_width(size_t cols) const {
  const auto cost = [&](size_t vectors) { return ceil_div(cols, vectors * simd_.lanes) * (vectors + 1); };
  size_t best = kMinSparseVectors;
  for (size_t vectors = best; vectors <= most_sparse_vectors(simd_.lanes); ++vectors) {
    if (cost(vectors) <= cost(best)) best = vectors;
  }
  return best * simd_.lanes;
}

const float* MatrixProduct::panels_of(Operand b, size_t width, bool is_constant) {
  if (!is_constant) return pack(b, width, panels_);
  Buffer<float>& kept = constant_panels_[{b.stored.data, width}];
  return kept.data() != nullptr ? kept.data() : pack(b, width, kept);
}

// Tasks follow the rows of B as it is stored, so a thread packs what it has just written.
const float* MatrixProduct::pack(Operand b, size_t width, Buffer<float>& buffer) {
  constexpr size_t kBandRows = 16;
  const size_t depth = b.rows();
  const size_t padded = round_up(b.cols(), width);
  float* const panels = buffer.reserve(memory_, padded * depth + kSparseTileRows * width);  // and room to prefetch in
  const auto place = [&](size_t first_row, size_t rows, size_t column, size_t cols) {
    const Matrix to{panels + column / width * width * depth + first_row * width + column % width, rows, cols, width};
    const size_t start = std::min(column, b.cols());
    simd_.pack(b.row_range(first_row, rows).columns(start, std::min(cols, b.cols() - start)).stored, b.transposed, to);
  };
  if (b.transposed) {
    const size_t band = std::gcd(width, 2 * simd_.lanes);
    tasks_.split(padded / band, band * depth, [&](size_t first, size_t count) {
      for (size_t i = first; i < first + count; ++i) place(0, depth, i * band, band);
    });
  } else {
    tasks_.run_ranges(depth, round_up(ceil_div(Tasks::kElements, padded + 4 * simd_.lanes), kBandRows),
                      [&](size_t first, size_t count) {
                        for (size_t column = 0; column < padded; column += width) place(first, count, column, width);
                      });
  }
  return panels;
}

void MatrixProduct::run_tiles(const GemmTile& whole, bool sparse) const {
  const size_t rows = whole.rows();
  const size_t cols = whole.cols();
  const size_t tile_rows = sparse ? round_up(ceil_div(rows, ceil_div(rows, kSparseTileRows)), 4) : kDenseTileRows;
  const size_t down = ceil_div(rows, tile_rows);
  // A sparse tile first looks for the zeros of its rows, so it is as wide as the threads allow.
  const size_t parts = sparse ? ceil_div(kTilesPerThread * tasks_.threads(), down) : ceil_div(cols, kDenseTileColumns);
  const size_t tile_cols = round_up(ceil_div(cols, parts), whole.panel_width);
  const size_t across = ceil_div(cols, tile_cols);
  const size_t tile_work = tile_rows * tile_cols * (2 + whole.depth / simd_.lanes);
  tasks_.split(down * across, tile_work, [&](size_t first, size_t count) {
    for (size_t index = first; index < first + count; ++index) {
      const size_t row = index / across * tile_rows;
      const size_t column = index % across * tile_cols;
      const size_t height = std::min(tile_rows, rows - row);
      const size_t width = std::min(tile_cols, cols - column);
      GemmTile tile = whole;
      tile.a += row * whole.a_row_stride;
      tile.panels += column * whole.depth;
      tile.out = whole.transpose_out ? whole.out.row_range(column, width).columns(row, height)
                                     : whole.out.row_range(row, height).columns(column, width);
      if (tile.bias != nullptr) tile.bias += column;
      (sparse ? simd_.sparse_gemm : simd_.gemm)(tile);
    }
  });
}

}  // namespace rectool
