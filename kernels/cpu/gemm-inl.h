// The matrix product. Part of simd.cpp.
//
// The inner loop keeps 6 rows by 2 vectors of the output in registers: 12 independent sums hide the latency of a fused
// multiply-add and leave room in AVX2's 16 registers for two of B and one of A. A is read in place, a scalar at a time,
// so transposing it is only a change of strides. Every sum runs in the order of depth, whatever the tiling.

inline constexpr size_t kPanelWidth = 2 * kLanes;

// Copies up to kPanelWidth columns of B (rows, if `transpose`) into a panel, padded with zeros.
inline void pack_panel(ConstMatrix b, bool transpose, float* HWY_RESTRICT panel) {
  const Wide d;
  const size_t depth = transpose ? b.cols : b.rows;
  const size_t width = transpose ? b.rows : b.cols;
  if (width == kPanelWidth && !transpose) {
    for (size_t k = 0; k < depth; ++k, panel += kPanelWidth) {
      hn::Store(hn::LoadU(d, b.row(k)), d, panel);
      hn::Store(hn::LoadU(d, b.row(k) + kLanes), d, panel + kLanes);
    }
    return;
  }
  if (width < kPanelWidth) std::fill_n(panel, depth * kPanelWidth, 0.0F);
  const size_t depth_stride = transpose ? 1 : b.stride;
  const size_t width_stride = transpose ? b.stride : 1;
  for (size_t c = 0; c < width; ++c) {
    const float* from = b.data + c * width_stride;
#pragma GCC unroll 4
    for (size_t k = 0; k < depth; ++k) panel[k * kPanelWidth + c] = from[k * depth_stride];
  }
}

// Adds the bias, applies the activation and stores `count` sums.
HWY_INLINE void finish_row(const GemmTile& tile, const float* sums, size_t row, size_t column, size_t count) {
  float* out = tile.out.matrix.row(row) + column;
  for_each_vector(count, [&](auto d, size_t i) HWY_ATTR {
    auto value = hn::LoadU(d, sums + i);
    if (tile.out.accumulate) value = hn::Add(value, hn::LoadU(d, out + i));
    if (tile.bias != nullptr) value = hn::Add(value, hn::LoadU(d, tile.bias + column + i));
    hn::StoreU(tile.relu ? rectify(d, value) : value, d, out + i);
  });
}

template <size_t Rows, size_t Vectors>
HWY_NOINLINE void gemm_strip(const GemmTile& tile, size_t row, size_t column) {
  const Wide d;
  hn::Vec<Wide> sums[Rows * Vectors];
#pragma GCC unroll 12
  for (size_t i = 0; i < Rows * Vectors; ++i) sums[i] = hn::Zero(d);

  const size_t row_stride = tile.a_row_stride;
  const size_t depth_stride = tile.a_depth_stride;
  const float* a = tile.a + row * row_stride;
  const float* b = tile.panels + column * tile.depth;
  const float* const end = b + tile.depth * kPanelWidth;
#pragma GCC unroll 2
  for (; b != end; a += depth_stride, b += kPanelWidth) {
    const auto left = hn::Load(d, b);
    const auto right = hn::Load(d, b + (Vectors - 1) * kLanes);
#pragma GCC unroll 6
    for (size_t r = 0; r < Rows; ++r) {
      const auto scalar = hn::Set(d, a[r * row_stride]);
      sums[r * Vectors] = hn::MulAdd(scalar, left, sums[r * Vectors]);
      if constexpr (Vectors == 2) sums[r * Vectors + 1] = hn::MulAdd(scalar, right, sums[r * Vectors + 1]);
    }
  }

  HWY_ALIGN float spilled[Rows * Vectors * kLanes];
#pragma GCC unroll 12
  for (size_t i = 0; i < Rows * Vectors; ++i) hn::Store(sums[i], d, spilled + i * kLanes);
  const size_t count = std::min(Vectors * kLanes, tile.out.matrix.cols - column);
  const GemmTile local = tile;  // or each store would make the compiler read `tile` again
  for (size_t r = 0; r < Rows; ++r) {
    if (count == Vectors * kLanes) {
      finish_row(local, spilled + r * Vectors * kLanes, row + r, column, Vectors * kLanes);
    } else {
      finish_row(local, spilled + r * Vectors * kLanes, row + r, column, count);
    }
  }
}

template <size_t Vectors>
void gemm_panel(const GemmTile& tile, size_t column) {
  const size_t rows = tile.out.matrix.rows;
  size_t row = 0;
  for (; row + kGemmStripRows <= rows; row += kGemmStripRows) gemm_strip<kGemmStripRows, Vectors>(tile, row, column);
  if (row + 4 <= rows) gemm_strip<4, Vectors>(tile, std::exchange(row, row + 4), column);
  if (row + 2 <= rows) gemm_strip<2, Vectors>(tile, std::exchange(row, row + 2), column);
  if (row < rows) gemm_strip<1, Vectors>(tile, row, column);
}

inline void gemm(const GemmTile& tile) {
  const size_t cols = tile.out.matrix.cols;
  for (size_t column = 0; column < cols; column += kPanelWidth) {
    if (cols - column > kLanes) {
      gemm_panel<2>(tile, column);
    } else {
      gemm_panel<1>(tile, column);
    }
  }
}
