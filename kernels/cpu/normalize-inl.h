// Batch normalization, a vector of columns at a time, and layer normalization, a row at a time. Part of simd.cpp.

template <class D>
HWY_INLINE hn::Vec<D> inverse_deviation(D d, const float* variance) {
  return hn::Div(hn::Set(d, 1.0F), hn::Sqrt(hn::Add(hn::LoadU(d, variance), hn::Set(d, Normalization::kEpsilon))));
}

inline void moments(ConstMatrix x, float* mean, float* variance) {
  for_each_vector(x.cols, [=](auto d, size_t c) HWY_ATTR {
    const auto rows = hn::Set(d, static_cast<float>(x.rows));
    auto average = hn::Zero(d);
    for (size_t r = 0; r < x.rows; ++r) average = hn::Add(average, hn::LoadU(d, x.row(r) + c));
    average = hn::Div(average, rows);
    auto squares = hn::Zero(d);
    for (size_t r = 0; r < x.rows; ++r) {
      const auto deviation = hn::Sub(hn::LoadU(d, x.row(r) + c), average);
      squares = hn::MulAdd(deviation, deviation, squares);
    }
    hn::StoreU(average, d, mean + c);
    hn::StoreU(hn::Div(squares, rows), d, variance + c);
  });
}

inline void normalize(const Normalization& norm, ConstMatrix x, Matrix y) {
  for_each_vector(x.cols, [=](auto d, size_t c) HWY_ATTR {
    const auto mean = hn::LoadU(d, norm.mean + c);
    const auto scale = hn::Mul(hn::LoadU(d, norm.gain + c), inverse_deviation(d, norm.variance + c));
    const auto shift = hn::LoadU(d, norm.shift + c);
    for (size_t r = 0; r < x.rows; ++r) {
      hn::StoreU(hn::MulAdd(hn::Sub(hn::LoadU(d, x.row(r) + c), mean), scale, shift), d, y.row(r) + c);
    }
  });
}

inline void normalize_backward(const Normalization& norm, ConstMatrix x, ConstMatrix dy, Target dx, float* d_gain,
                               float* d_shift) {
  for_each_vector(x.cols, [=](auto d, size_t c) HWY_ATTR {
    const auto mean = hn::LoadU(d, norm.mean + c);
    const auto inverse = inverse_deviation(d, norm.variance + c);
    auto gain_sum = hn::Zero(d);
    auto shift_sum = hn::Zero(d);
    for (size_t r = 0; r < x.rows; ++r) {
      const auto gradient = hn::LoadU(d, dy.row(r) + c);
      gain_sum = hn::MulAdd(gradient, hn::Mul(hn::Sub(hn::LoadU(d, x.row(r) + c), mean), inverse), gain_sum);
      shift_sum = hn::Add(shift_sum, gradient);
    }
    hn::StoreU(gain_sum, d, d_gain + c);
    hn::StoreU(shift_sum, d, d_shift + c);

    const auto per_row = hn::Set(d, 1 / static_cast<float>(x.rows));
    const auto scale = hn::Mul(hn::LoadU(d, norm.gain + c), inverse);
    for (size_t r = 0; r < x.rows; ++r) {
      const auto standard = hn::Mul(hn::Sub(hn::LoadU(d, x.row(r) + c), mean), inverse);
      const auto direct =
          hn::NegMulAdd(hn::MulAdd(standard, gain_sum, shift_sum), per_row, hn::LoadU(d, dy.row(r) + c));
      put(d, hn::Mul(scale, direct), dx.matrix.row(r) + c, dx.accumulate);
    }
  });
}

struct RowMoments {
  float mean;
  float inverse_deviation;

  template <class D>
  HWY_INLINE hn::Vec<D> standardize(D d, const float* x) const {
    return hn::Mul(hn::Sub(hn::LoadU(d, x), hn::Set(d, mean)), hn::Set(d, inverse_deviation));
  }
};

HWY_INLINE RowMoments row_moments(const float* x, size_t count) {
  const float share = 1 / static_cast<float>(count);
  const float mean = share * sum_vectors(count, [=](auto d, size_t i) HWY_ATTR { return hn::LoadU(d, x + i); });
  const float squares = sum_vectors(count, [=](auto d, size_t i) HWY_ATTR {
    const auto deviation = hn::Sub(hn::LoadU(d, x + i), hn::Set(d, mean));
    return hn::Mul(deviation, deviation);
  });
  return {mean, 1 / std::sqrt(share * squares + Normalization::kEpsilon)};
}

HWY_FLATTEN inline void layer_norm(const LayerNorm& given, Matrix y) {
  const LayerNorm op = given;
  for (size_t r = 0; r < y.rows; ++r) {
    const RowMoments row = row_moments(op.x.row(r), y.cols);
    for_each_vector(y.cols, [=](auto d, size_t c) HWY_ATTR {
      const auto standard = row.standardize(d, op.x.row(r) + c);
      hn::StoreU(hn::MulAdd(standard, hn::LoadU(d, op.gain + c), hn::LoadU(d, op.shift + c)), d, y.row(r) + c);
    });
  }
}

HWY_FLATTEN inline void layer_norm_backward(const LayerNorm& op, ConstMatrix dy, Target dx, float* d_gain,
                                            float* d_shift) {
  const float share = 1 / static_cast<float>(dy.cols);
  const float* const gain = op.gain;
  for (size_t r = 0; r < dy.rows; ++r) {
    const float* const x = op.x.row(r);
    const float* const gradient = dy.row(r);
    const RowMoments row = row_moments(x, dy.cols);
    const auto d_standard = [=](auto d, size_t c)
                                HWY_ATTR { return hn::Mul(hn::LoadU(d, gradient + c), hn::LoadU(d, gain + c)); };
    const float d_mean = share * sum_vectors(dy.cols, d_standard);
    const float d_spread = share * sum_vectors(dy.cols, [=](auto d, size_t c) HWY_ATTR {
                             return hn::Mul(d_standard(d, c), row.standardize(d, x + c));
                           });
    for_each_vector(dy.cols, [=](auto d, size_t c) HWY_ATTR {
      const auto standard = row.standardize(d, x + c);
      put(d, hn::Mul(hn::LoadU(d, gradient + c), standard), d_gain + c, r > 0);
      put(d, hn::LoadU(d, gradient + c), d_shift + c, r > 0);
      const auto direct = hn::Sub(d_standard(d, c), hn::MulAdd(standard, hn::Set(d, d_spread), hn::Set(d, d_mean)));
      put(d, hn::Mul(direct, hn::Set(d, row.inverse_deviation)), dx.matrix.row(r) + c, dx.accumulate);
    });
  }
}
