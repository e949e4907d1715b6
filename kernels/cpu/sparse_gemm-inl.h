// The matrix product for an A that is largely zeros. Part of simd.cpp.
//
// One row of the output is in registers, up to 12 vectors of it. Each value of A that is not zero adds its row of B,
// straight from memory, so B is taken 64 rows at a time: that much of a panel stays in L1, and a row of A's zeros in it
// are one word.

inline constexpr size_t kBlockDepth = 64;

// By block of depth and row: a bit for each value that is not zero, NaN included.
using NonzeroBits = uint64_t[kGemmDepth / kBlockDepth][kSparseTileRows];

inline void find_nonzeros(const GemmTile& tile, NonzeroBits& bits) {
  for (size_t r = 0, rows = tile.rows(); r < rows; ++r) {
    for (size_t first = 0; first < tile.depth; first += kBlockDepth) {
      const float* a = tile.a + r * tile.a_row_stride + first;
      uint64_t word = 0;
      const auto note = [&](auto d, size_t i) HWY_ATTR {
        uint8_t bytes[8] = {};
        hn::StoreMaskBits(d, hn::Not(hn::Eq(hn::LoadU(d, a + i), hn::Zero(d))), bytes);
        word |= (bytes[0] | (hn::MaxLanes(d) > 8 ? uint64_t{bytes[1]} << 8 : 0)) << i;
      };
      if (tile.depth - first >= kBlockDepth) {
#pragma GCC unroll 8
        for (size_t i = 0; i < kBlockDepth; i += kLanes) note(Wide(), i);
      } else {
        for_each_vector(tile.depth - first, note);
      }
      bits[first / kBlockDepth][r] = word;
    }
  }
}

// For an A whose rows lie side by side: each lane gathers one row's bits, half a word at a time.
inline void find_nonzeros_transposed(const GemmTile& tile, NonzeroBits& bits) {
  constexpr size_t kHalf = kBlockDepth / 2;
  const size_t rows = tile.rows();
  for (size_t first = 0; first < tile.depth; first += kHalf) {
    const size_t count = std::min(kHalf, tile.depth - first);
    uint32_t halves[kSparseTileRows];
    for_each_vector(rows, [&](auto d, size_t r) HWY_ATTR {
      const hn::RebindToUnsigned<decltype(d)> du;
      auto half = hn::Zero(du);
      auto bit = hn::Set(du, 1);
      const float* a = tile.a + first * tile.a_depth_stride + r;
      for (size_t k = 0; k < count; ++k, a += tile.a_depth_stride, bit = hn::Add(bit, bit))
        half = hn::Or(half, hn::IfThenZeroElse(hn::RebindMask(du, hn::Eq(hn::LoadU(d, a), hn::Zero(d))), bit));
      hn::StoreU(half, du, halves + r);
    });
    uint64_t* words = bits[first / kBlockDepth];
    for (size_t r = 0; r < rows; ++r)
      words[r] = first % kBlockDepth == 0 ? halves[r] : words[r] | uint64_t{halves[r]} << kHalf;
  }
}

// Adds one block of depth to the tile's packed `sums` for one panel.
template <size_t Vectors>
HWY_NOINLINE void add_block(const GemmTile& tile, size_t column, size_t first, const uint64_t* words,
                            float* HWY_RESTRICT sums) {
  const Wide d;
  const size_t depth_stride = tile.a_depth_stride;
  const float* a = tile.a + first * depth_stride;
  const size_t b_stride = tile.b_depth_stride;
  const float* const block = tile.b + column * tile.b_column_stride + first * b_stride;
  const float* const next = first + kBlockDepth < tile.depth
                                ? block + kBlockDepth * b_stride
                                : tile.b + (column + tile.panel_width) * tile.b_column_stride;
  for (size_t r = 0, rows = tile.rows(); r < rows; ++r, a += tile.a_row_stride, sums += Vectors * kLanes) {
    // The next block, which may be the next panel's, comes to L2 a row at a time.
#pragma GCC unroll 8
    for (size_t at = 0; at < Vectors * kLanes; at += kLineFloats) __builtin_prefetch(next + r * b_stride + at, 0, 2);
    hn::Vec<Wide> row[Vectors];
#pragma GCC unroll 12
    for (size_t v = 0; v < Vectors; ++v) row[v] = first == 0 ? hn::Zero(d) : hn::Load(d, sums + v * kLanes);
    for (uint64_t word = words[r]; word != 0; word &= word - 1) {
      const size_t k = hwy::Num0BitsBelowLS1Bit_Nonzero64(word);
      const auto scalar = hn::Set(d, a[k * depth_stride]);
      const float* b = block + k * b_stride;
#pragma GCC unroll 12
      for (size_t v = 0; v < Vectors; ++v) row[v] = hn::MulAdd(scalar, hn::Load(d, b + v * kLanes), row[v]);
    }
#pragma GCC unroll 12
    for (size_t v = 0; v < Vectors; ++v) hn::Store(row[v], d, sums + v * kLanes);
  }
}

template <size_t... Index>
constexpr auto add_blocks(std::index_sequence<Index...> /*widths*/) {
  return std::array{add_block<Index + 1>...};
}

inline void sparse_gemm(const GemmTile& given) {
  const GemmTile tile = given;  // a local copy stays in registers across the stores
  NonzeroBits bits;
  tile.a_depth_stride == 1 ? find_nonzeros(tile, bits) : find_nonzeros_transposed(tile, bits);

  constexpr auto kByWidth = add_blocks(std::make_index_sequence<most_sparse_vectors(kLanes)>());
  HWY_ALIGN float sums[kSparseTileRows * most_sparse_vectors(kLanes) * kLanes];
  for (size_t column = 0; column < tile.cols(); column += tile.panel_width) {
    const size_t cols = std::min(tile.panel_width, tile.cols() - column);
    const ConstMatrix done{sums, tile.rows(), cols, round_up(cols, kLanes)};
    const auto add = kByWidth[done.stride / kLanes - 1];
    for (size_t r = 0; r < done.rows && !tile.transpose_out; ++r) {
      for (size_t c = 0; c < done.cols; c += kLineFloats) __builtin_prefetch(&tile.out.matrix(r, column + c), 1, 2);
      asm volatile("");  // see prefetch.h
    }
    for (size_t first = 0; first < tile.depth; first += kBlockDepth)
      add(given, column, first, bits[first / kBlockDepth], sums);
    if (tile.transpose_out) {
      transpose(done, tile.out.row_range(column, done.cols));
    } else {
      for (size_t r = 0; r < done.rows; ++r) finish_row(tile, done.row(r), r, column, done.cols);
    }
  }
}
