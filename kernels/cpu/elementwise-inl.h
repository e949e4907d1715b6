// Operations on each element alone. Part of simd.cpp.

// `b` is a column if ScalarB, and `a` is one if ScalarA.
template <bool ScalarA, bool ScalarB>
void multiply_rows(Product op, size_t rows, size_t cols) {
  const Matrix out = op.out.matrix;
  for (size_t r = 0; r < rows; ++r) {
    const float* a = op.a.row(op.a.rows == 1 ? 0 : r);
    const float* b = op.b.row(op.b.rows == 1 ? 0 : r);
    float* to = out.row(out.rows == 1 ? 0 : r);
    const bool accumulate = op.out.accumulate || (out.rows == 1 && r > 0);
    const float factor = op.scale * (ScalarA ? *a : 1) * (ScalarB ? *b : 1);
    const auto term = [&](auto d, [[maybe_unused]] size_t i) HWY_ATTR {
      auto value = hn::Set(d, factor);
      if constexpr (!ScalarA) value = hn::Mul(value, hn::LoadU(d, a + i));
      if constexpr (!ScalarB) value = hn::Mul(value, hn::LoadU(d, b + i));
      return value;
    };
    if (out.cols < cols) {
      *to = sum_vectors(cols, term) + (accumulate ? *to : 0);
    } else {
      for_each_vector(cols, [&](auto d, size_t i) HWY_ATTR { put(d, term(d, i), to + i, accumulate); });
    }
  }
}

// A bias's gradient. Several rows at a time, so that the sums pass through memory less often.
inline void sum_rows(ConstMatrix x, float scale, float* sums, bool accumulate) {
  constexpr size_t kRows = 8;
  for (size_t first = 0; first < x.rows; first += kRows) {
    const ConstMatrix part = x.row_range(first, std::min(kRows, x.rows - first));
    for_each_vector(x.cols, [=](auto d, size_t i) HWY_ATTR {
      auto sum = hn::Zero(d);
      for (size_t r = 0; r < part.rows; ++r) sum = hn::Add(sum, hn::LoadU(d, part.row(r) + i));
      put(d, hn::Mul(sum, hn::Set(d, scale)), sums + i, accumulate || first > 0);
    });
  }
}

inline void multiply(const Product& given) {
  static constexpr float kOne = 1;
  Product op = given;
  if (op.b.data == nullptr && op.a.rows > 1 && op.out.matrix.rows == 1 && op.a.cols == op.out.matrix.cols)
    return sum_rows(op.a, op.scale, op.out.matrix.data, op.out.accumulate);
  if (op.b.data == nullptr) op.b = packed(&kOne, 1, 1);
  if (op.a.cols < op.b.cols) std::swap(op.a, op.b);
  const size_t rows = std::max({op.a.rows, op.b.rows, op.out.matrix.rows});
  const size_t cols = std::max(op.a.cols, op.out.matrix.cols);
  if (op.a.cols == 1) {
    multiply_rows<true, true>(op, rows, cols);
  } else if (op.b.cols == 1) {
    multiply_rows<false, true>(op, rows, cols);
  } else {
    multiply_rows<false, false>(op, rows, cols);
  }
}

inline float sum_squares(ConstMatrix x) {
  float total = 0;
  for (size_t r = 0; r < x.rows; ++r) {
    total += sum_vectors(x.cols, [&](auto d, size_t i) HWY_ATTR {
      const auto value = hn::LoadU(d, x.row(r) + i);
      return hn::Mul(value, value);
    });
  }
  return total;
}

inline void relu(ConstMatrix x, Matrix y) {
  for (size_t r = 0; r < x.rows; ++r) {
    const float* from = x.row(r);
    float* to = y.row(r);
    for_each_vector(x.cols,
                    [=](auto d, size_t i) HWY_ATTR { hn::StoreU(rectify(d, hn::LoadU(d, from + i)), d, to + i); });
  }
}

inline void relu_backward(ConstMatrix y, ConstMatrix dy, Target dx) {
  for (size_t r = 0; r < y.rows; ++r) {
    const float* out = y.row(r);
    const float* gradient = dy.row(r);
    float* to = dx.matrix.row(r);
    for_each_vector(y.cols, [=](auto d, size_t i) HWY_ATTR {
      const auto active = hn::Gt(hn::LoadU(d, out + i), hn::Zero(d));
      put(d, hn::IfThenElseZero(active, hn::LoadU(d, gradient + i)), to + i, dx.accumulate);
    });
  }
}

// The draws are those of dropout_draw.
inline void dropout(const DropoutMask& mask, ConstMatrix x, Target y) {
  const auto threshold = static_cast<int32_t>(mask.rate * kDropoutRange);
  const float boost = 1 / (1 - mask.rate);
  for (size_t r = 0; r < x.rows; ++r) {
    const uint32_t row_seed = dropout_row_seed(mask.seed, mask.positions[r]);
    const float* from = x.row(r);
    float* to = y.matrix.row(r);
    for_each_vector(x.cols, [=](auto d, size_t i) HWY_ATTR {
      const hn::RebindToUnsigned<decltype(d)> du;
      const hn::RebindToSigned<decltype(d)> di;
      const auto columns = hn::Add(hn::Iota(du, 0), hn::Set(du, static_cast<uint32_t>(i)));
      auto bits = hn::Add(hn::Set(du, row_seed), hn::Mul(columns, hn::Set(du, kGolden32)));
      bits = hn::Mul(hn::Xor(bits, hn::ShiftRight<16>(bits)), hn::Set(du, kMix32First));
      bits = hn::Mul(hn::Xor(bits, hn::ShiftRight<13>(bits)), hn::Set(du, kMix32Second));
      const auto dropped = hn::Lt(hn::BitCast(di, hn::ShiftRight<8>(bits)), hn::Set(di, threshold));
      const auto factor = hn::IfThenZeroElse(hn::RebindMask(d, dropped), hn::Set(d, boost));
      put(d, hn::Mul(factor, hn::LoadU(d, from + i)), to + i, y.accumulate);
    });
  }
}
