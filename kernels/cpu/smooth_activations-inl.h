// GELU and SiLU. Part of simd.cpp.
//
// Each is x times a gate, so its slope is the gate plus x times the gate's slope.

template <class D>
struct Gate {
  hn::Vec<D> value;
  hn::Vec<D> slope;
};

// Beyond this, either gate is 0 or 1 within rounding, and Highway's Exp is accurate up to it.
inline constexpr float kLargestExponent = 80;

template <class D>
HWY_INLINE hn::Vec<D> exp_of_minus(D d, hn::Vec<D> x) {
  return hn::Exp(d, hn::Neg(hn::Min(x, hn::Set(d, kLargestExponent))));
}

// The normal distribution's tail is its density times a polynomial, within 1e-7 (Abramowitz and Stegun, 26.2.17).
template <class D>
HWY_INLINE Gate<D> normal_gate(D d, hn::Vec<D> x) {
  const auto one = hn::Set(d, 1.0F);
  const auto density =
      hn::Mul(hn::Set(d, kNormalDensityAtZero), exp_of_minus(d, hn::Mul(hn::Mul(x, x), hn::Set(d, 0.5F))));
  const auto t = hn::Div(one, hn::MulAdd(hn::Abs(x), hn::Set(d, 0.2316419F), one));
  auto polynomial = hn::Set(d, 1.330274429F);
  for (const float coefficient : {-1.821255978F, 1.781477937F, -0.356563782F, 0.319381530F})
    polynomial = hn::MulAdd(polynomial, t, hn::Set(d, coefficient));
  const auto tail = hn::Mul(density, hn::Mul(polynomial, t));
  return {hn::IfThenElse(hn::Lt(x, hn::Zero(d)), tail, hn::Sub(one, tail)), density};
}

template <class D>
HWY_INLINE Gate<D> logistic_gate(D d, hn::Vec<D> x) {
  const auto one = hn::Set(d, 1.0F);
  const auto odds = exp_of_minus(d, hn::Abs(x));
  const auto larger = hn::Div(one, hn::Add(one, odds));
  const auto smaller = hn::Mul(odds, larger);
  return {hn::IfThenElse(hn::Lt(x, hn::Zero(d)), smaller, larger), hn::Mul(smaller, larger)};
}

template <class D>
HWY_INLINE Gate<D> gate_of(Activation function, D d, hn::Vec<D> x) {
  return function == Activation::kGelu ? normal_gate(d, x) : logistic_gate(d, x);
}

HWY_FLATTEN inline void smooth_activate(Activation function, ConstMatrix x, Matrix y) {
  for (size_t r = 0; r < x.rows; ++r) {
    for_each_vector(x.cols, [=](auto d, size_t i) HWY_ATTR {
      const auto value = hn::LoadU(d, x.row(r) + i);
      hn::StoreU(hn::Mul(value, gate_of(function, d, value).value), d, y.row(r) + i);
    });
  }
}

HWY_FLATTEN inline void smooth_activate_backward(Activation function, ConstMatrix x, ConstMatrix dy, Target dx) {
  for (size_t r = 0; r < x.rows; ++r) {
    for_each_vector(x.cols, [=](auto d, size_t i) HWY_ATTR {
      const auto value = hn::LoadU(d, x.row(r) + i);
      const auto gate = gate_of(function, d, value);
      const auto slope = hn::MulAdd(value, gate.slope, gate.value);
      put(d, hn::Mul(slope, hn::LoadU(d, dy.row(r) + i)), dx.matrix.row(r) + i, dx.accumulate);
    });
  }
}
