// Moving rows between a batch and its sequences. Part of simd.cpp.

inline void gather(const uint32_t* indices, ConstMatrix x, Target y) {
  for (size_t r = 0; r < y.matrix.rows; ++r) {
    if (indices[r] != kNoRow) {
      put_row(x.row(indices[r]), y.matrix.row(r), x.cols, y.accumulate);
    } else if (!y.accumulate) {
      std::fill_n(y.matrix.row(r), x.cols, 0.0F);
    }
  }
}

inline void sum_segments(const uint32_t* offsets, ConstMatrix x, Target y) {
  for (size_t r = 0; r < y.matrix.rows; ++r) {
    for_each_vector(x.cols, [=](auto d, size_t c) HWY_ATTR {
      auto sum = hn::Zero(d);
      for (size_t entry = offsets[r]; entry < offsets[r + 1]; ++entry) sum = hn::Add(sum, hn::LoadU(d, &x(entry, c)));
      put(d, sum, y.matrix.row(r) + c, y.accumulate);
    });
  }
}

HWY_FLATTEN inline void segment_softmax(const uint32_t* offsets, size_t segments, const float* x, float* y) {
  for (size_t segment = 0; segment < segments; ++segment) {
    const size_t count = offsets[segment + 1] - offsets[segment];
    float* const shares = y + offsets[segment];
    put_row(x + offsets[segment], shares, count, false);
    if (count > 0) scale_by(1 / exponentiate(shares, count, largest(shares, count)), shares, count);
  }
}
