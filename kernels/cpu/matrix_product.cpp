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
constexpr size_t kTilesPerThread = 3;
// All tiles finish so much of the depth before any goes on, so that its part of the operands stays in the last cache.
constexpr size_t kDepthPerLoop = 4 * kGemmDepth;
// A right operand of up to so many values stays in L2, so even a few rows make good use of it.
constexpr size_t kSmallOperand = size_t{1} << 15;

// The sparse kernel loads a vector for each multiply-add. On AVX2 it draws level when 0.8 of the values are not zero.
constexpr double kDensestSparse = 0.7;
// Transposing the result costs about as much as this share of density.
constexpr double kSwapCost = 0.1;
constexpr size_t kMinSparseWork = size_t{1} << 19;

// Gives the share of values that are not zero, from a few cache lines. If the operation that writes them is still in
// the queue, they are the last batch's, which serve as well.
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

// Gives a range of the product's depth. Only the last adds the bias and applies the activation.
GemmTile part_of_depth(GemmTile tile, size_t first, size_t most) {
  const bool is_last = tile.depth - first <= most;
  tile.a += first * tile.a_depth_stride;
  tile.b += first * tile.b_depth_stride;
  tile.depth = std::min(most, tile.depth - first);
  tile.out.accumulate = tile.out.accumulate || first > 0;
  tile.bias = is_last ? tile.bias : nullptr;
  tile.relu = is_last && tile.relu;
  return tile;
}

// Gives some rows and columns of the product. The first column must start a panel.
GemmTile part_of_result(GemmTile tile, size_t row, size_t most_rows, size_t column, size_t most_cols) {
  const size_t rows = std::min(most_rows, tile.rows() - row);
  const size_t cols = std::min(most_cols, tile.cols() - column);
  tile.a += row * tile.a_row_stride;
  tile.b += column * tile.b_column_stride;
  tile.out = tile.transpose_out ? tile.out.row_range(column, cols).columns(row, rows)
                                : tile.out.row_range(row, rows).columns(column, cols);
  if (tile.bias != nullptr) tile.bias += column;
  return tile;
}

void run_tile(void (*kernel)(const GemmTile&), const GemmTile& tile) {
  for (size_t first = 0; first < tile.depth; first += kGemmDepth) kernel(part_of_depth(tile, first, kGemmDepth));
}

}  // namespace

void MatrixProduct::operator()(const Gemm& op) {
  const Plan chosen = plan(op);
  const Operand given_a{op.a, op.transpose_a};
  const Operand given_b{op.b, op.transpose_b};
  const Operand a = chosen.swapped ? given_b.flipped() : given_a;
  const Operand b = chosen.swapped ? given_a.flipped() : given_b;
  queue_.collect([&] {
    const Panels panels = panels_of(b, chosen.panel_width, op.b_is_constant && !chosen.swapped);
    const GemmTile whole{.a = a.stored.data,
                         .a_row_stride = a.transposed ? 1 : a.stored.stride,
                         .a_depth_stride = a.transposed ? a.stored.stride : 1,
                         .b = panels.memory.data,
                         .b_column_stride = panels.column_stride,
                         .b_depth_stride = panels.depth_stride,
                         .panel_width = chosen.panel_width,
                         .depth = op.depth(),
                         .out = op.out,
                         .transpose_out = chosen.swapped,
                         .bias = op.bias,
                         .relu = op.relu};
    if (!a.transposed && !chosen.swapped && b.rows() * b.cols() <= kSmallOperand)
      return add_rows(whole, chosen.sparse, a.stored, panels.memory);
    for (size_t first = 0; first < whole.depth; first += kDepthPerLoop)
      add_tiles(part_of_depth(whole, first, kDepthPerLoop), chosen.sparse, a.stored, panels.memory);
  });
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

MatrixProduct::Panels MatrixProduct::panels_of(Operand b, size_t width, bool is_constant) {
  // At a stride of this many floats, or a multiple, the rows of a panel would fall into few of the cache's sets.
  constexpr size_t kCollidingStride = 64;
  const ConstMatrix stored = b.stored;
  const bool has_whole_vectors = reinterpret_cast<uintptr_t>(stored.data) % (simd_.lanes * sizeof(float)) == 0 &&
                                 stored.cols % simd_.lanes == 0 && stored.stride % simd_.lanes == 0;
  const bool is_one_panel = stored.stride <= width;
  if (!b.transposed && !is_constant && has_whole_vectors && (stored.stride % kCollidingStride != 0 || is_one_panel))
    return {stored, 1, stored.stride};

  const size_t floats = round_up(b.cols(), width) * b.rows();
  Buffer<float>* const kept = is_constant ? &constant_panels_[{stored.data, width}] : nullptr;
  const bool is_packed = kept != nullptr && kept->data() != nullptr;
  const Matrix panels = packed(kept != nullptr ? kept->reserve(memory_, floats) : queue_.scratch(floats), 1, floats);
  if (!is_packed) pack(b, width, panels);
  // A pass that fails drops what is queued, and kept panels must not be left empty by that.
  if (!is_packed && is_constant) queue_.run();
  return {panels, b.rows(), width};
}

// Each panel holds all its rows back to back.
void MatrixProduct::pack(Operand b, size_t width, Matrix panels) {
  const size_t depth = b.rows();
  const size_t padded = round_up(b.cols(), simd_.lanes);
  const auto place = [=, pack = simd_.pack](size_t first_row, size_t rows, size_t column, size_t most_cols) {
    const size_t cols = std::min(most_cols, padded - column);
    const Matrix to{panels.data + column / width * width * depth + first_row * width + column % width, rows, cols,
                    width};
    pack(b.row_range(first_row, rows).columns(column, std::min(cols, b.cols() - column)).stored, b.transposed, to);
  };
  if (!b.transposed) {
    return queue_.add_rows(depth, padded, {reads_rows(b.stored), writes_all(panels)}, [=](size_t first, size_t count) {
      for (size_t column = 0; column < padded; column += width) place(first, count, column, width);
    });
  }
  const size_t band = std::gcd(width, 2 * simd_.lanes);
  queue_.add_ranges(ceil_div(padded, band), Tasks::items_per_task(band * depth),
                    {reads_all(b.stored), writes_all(panels)}, [=](size_t first, size_t count) {
                      for (size_t i = first; i < first + count; ++i) place(0, depth, i * band, band);
                    });
}

void MatrixProduct::add_rows(const GemmTile& whole, bool sparse, ConstMatrix a, ConstMatrix b) {
  const auto body = [whole, kernel = sparse ? simd_.sparse_gemm : simd_.gemm](size_t first, size_t count) {
    for (size_t row = first; row < first + count; row += kSparseTileRows)
      run_tile(kernel, part_of_result(whole, row, std::min(kSparseTileRows, first + count - row), 0, whole.cols()));
  };
  queue_.add_rows(
      whole.rows(), whole.cols() * (2 + whole.depth / simd_.lanes),
      {reads_rows(a), reads_all(b), reads_all(packed(whole.bias, 1, whole.cols())), writes_rows(whole.out.matrix)},
      body, kSparseTileRows);
}

void MatrixProduct::add_tiles(const GemmTile& whole, bool sparse, ConstMatrix a, ConstMatrix b) {
  const size_t rows = whole.rows();
  const size_t cols = whole.cols();
  if (rows == 0 || cols == 0) return;
  const size_t tile_rows = sparse ? round_up(ceil_div(rows, ceil_div(rows, kSparseTileRows)), 4) : kDenseTileRows;
  const size_t down = ceil_div(rows, tile_rows);
  // A sparse tile first looks for the zeros of its rows, so it is as wide as the threads allow.
  const size_t parts = sparse ? ceil_div(kTilesPerThread * queue_.threads(), down) : ceil_div(cols, kDenseTileColumns);
  const size_t tile_cols = round_up(ceil_div(cols, parts), whole.panel_width);
  const size_t across = ceil_div(cols, tile_cols);
  const auto body = [=, kernel = sparse ? simd_.sparse_gemm : simd_.gemm](size_t first, size_t count) {
    for (size_t i = first; i < first + count; ++i)
      run_tile(kernel, part_of_result(whole, i / across * tile_rows, tile_rows, i % across * tile_cols, tile_cols));
  };
  queue_.add_ranges(down * across, Tasks::items_per_task(tile_rows * tile_cols * (2 + whole.depth / simd_.lanes)),
                    {reads_all(a), reads_all(b), reads_all(packed(whole.bias, 1, cols)), writes_all(whole.out.matrix)},
                    body);
}

}  // namespace rectool
