// Batch normalization, a vector of columns at a time. Part of simd.cpp.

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
