// The matrix product. Part of simd.cpp.
//
// The inner loop keeps 6 rows by 2 vectors of the output in registers: 12 independent sums hide the latency of a fused
// multiply-add and leave room in AVX2's 16 registers for two of B and one of A. A is read in place, a scalar at a time,
// so transposing it is only a change of strides. Every sum runs in the order of depth, whatever the tiling.

inline constexpr size_t kPanelWidth = 2 * kLanes;

inline void transpose(ConstMatrix from, Target target) {
  const Matrix to = target.matrix;
  size_t whole_rows = 0;
  size_t whole_cols = 0;
#if HWY_TARGET != HWY_SCALAR
  const hn::Full128<float> d;
  whole_rows = from.rows / 4 * 4;
  whole_cols = from.cols / 4 * 4;
  for (size_t c = 0; c < whole_cols; c += 4) {
    // The rows that come next, since a store that misses the cache holds up those behind it.
    for (size_t ahead = c + 8; ahead < std::min(c + 12, from.cols); ++ahead)
      prefetch(to.row(ahead), from.rows * sizeof(float));
    for (size_t r = 0; r < whole_rows; r += 4) {
      const auto row = [&](size_t i) HWY_ATTR { return hn::LoadU(d, from.row(r + i) + c); };
      const auto low_even = hn::InterleaveLower(d, row(0), row(2));
      const auto low_odd = hn::InterleaveLower(d, row(1), row(3));
      const auto high_even = hn::InterleaveUpper(d, row(0), row(2));
      const auto high_odd = hn::InterleaveUpper(d, row(1), row(3));
      put(d, hn::InterleaveLower(d, low_even, low_odd), to.row(c) + r, target.accumulate);
      put(d, hn::InterleaveUpper(d, low_even, low_odd), to.row(c + 1) + r, target.accumulate);
      put(d, hn::InterleaveLower(d, high_even, high_odd), to.row(c + 2) + r, target.accumulate);
      put(d, hn::InterleaveUpper(d, high_even, high_odd), to.row(c + 3) + r, target.accumulate);
    }
  }
#endif
  for (size_t r = 0; r < from.rows; ++r) {
    for (size_t c = r < whole_rows ? whole_cols : 0; c < from.cols; ++c)
      to(c, r) = target.accumulate ? from(r, c) + to(c, r) : from(r, c);
  }
}

inline void pack(ConstMatrix b, bool transposed, Matrix to) {
  const size_t cols = transposed ? b.rows : b.cols;
  for (size_t k = 0; k < to.rows && cols < to.cols; ++k)
    for_each_vector(to.cols, [&](auto d, size_t i) HWY_ATTR { hn::StoreU(hn::Zero(d), d, to.row(k) + i); });
  if (transposed) return transpose(b, assign(to));
  for (size_t k = 0; k < to.rows; ++k) {
    for_each_vector(cols, [from = b.row(k), row = to.row(k)](auto d, size_t i)
                              HWY_ATTR { hn::StoreU(hn::LoadU(d, from + i), d, row + i); });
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
  const size_t b_stride = tile.b_depth_stride;
  const float* b = tile.b + column * tile.b_column_stride;
  const float* const end = b + tile.depth * b_stride;
#pragma GCC unroll 2
  for (; b != end; a += depth_stride, b += b_stride) {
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
