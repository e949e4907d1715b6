// The optimizers. Part of simd.cpp.

// Updates `count` weights whose state lies `plane` and 2 * `plane` floats further on.
template <OptimizerKind Kind>
HWY_INLINE void update_weights(const UpdateRule& rule, float* weights, size_t plane, const float* gradient,
                               size_t count) {
  for_each_vector(count, [&](auto d, size_t i) HWY_ATTR {
    float* const at = weights + i;
    const auto rate = hn::Set(d, rule.rate);
    const auto epsilon = hn::Set(d, rule.epsilon);
    auto w = hn::LoadU(d, at);
    auto g = hn::Mul(hn::LoadU(d, gradient + i), hn::Set(d, rule.gradient_scale));
    if constexpr (Kind != OptimizerKind::kFtrl) g = hn::MulAdd(hn::Set(d, rule.l2), w, g);

    if constexpr (Kind == OptimizerKind::kSgd) {
      w = hn::NegMulAdd(rate, g, w);
    } else if constexpr (Kind == OptimizerKind::kMomentum) {
      const auto velocity = hn::NegMulAdd(rate, g, hn::Mul(hn::Set(d, rule.beta1), hn::LoadU(d, at + plane)));
      hn::StoreU(velocity, d, at + plane);
      w = hn::Add(w, velocity);
    } else if constexpr (Kind == OptimizerKind::kAdagrad) {
      const auto squares = hn::MulAdd(g, g, hn::LoadU(d, at + plane));
      hn::StoreU(squares, d, at + plane);
      w = hn::NegMulAdd(rate, hn::Div(g, hn::Add(hn::Sqrt(squares), epsilon)), w);
    } else if constexpr (Kind == OptimizerKind::kAdam) {
      const auto m =
          hn::MulAdd(hn::Set(d, rule.beta1), hn::LoadU(d, at + plane), hn::Mul(hn::Set(d, 1 - rule.beta1), g));
      const auto v = hn::MulAdd(hn::Set(d, rule.beta2), hn::LoadU(d, at + 2 * plane),
                                hn::Mul(hn::Mul(hn::Set(d, 1 - rule.beta2), g), g));
      hn::StoreU(m, d, at + plane);
      hn::StoreU(v, d, at + 2 * plane);
      const auto spread = hn::Add(hn::Sqrt(hn::Mul(v, hn::Set(d, rule.correction2))), epsilon);
      w = hn::NegMulAdd(hn::Set(d, rule.rate * rule.correction1), hn::Div(m, spread), w);
    } else {
      const auto zero = hn::Zero(d);
      const auto before = hn::LoadU(d, at + 2 * plane);
      const auto squares = hn::MulAdd(g, g, before);
      const auto spread = hn::Add(hn::Sqrt(squares), epsilon);
      const auto threshold = hn::Set(d, rule.rate * rule.l1);
      const auto ridge = hn::Set(d, rule.rate * rule.l2);
      const auto z_if_zero = hn::Add(hn::LoadU(d, at + plane), g);
      const auto penalties =
          hn::IfThenElse(hn::Eq(before, zero), zero, hn::MulAdd(ridge, w, hn::CopySign(threshold, w)));
      const auto was_zero = hn::Eq(w, zero);
      const auto scaled_z = hn::IfThenElse(was_zero, hn::Mul(rate, z_if_zero),
                                           hn::Sub(hn::NegMulAdd(spread, w, hn::Mul(rate, g)), penalties));
      const auto excess = rectify(d, hn::Sub(hn::Abs(scaled_z), threshold));
      w = hn::Div(hn::CopySign(excess, hn::Neg(scaled_z)), hn::Add(spread, ridge));
      const auto z = hn::IfThenElse(was_zero, z_if_zero, hn::Mul(scaled_z, hn::Set(d, rule.inverse_rate())));
      hn::StoreU(hn::IfThenElse(hn::Eq(w, zero), z, zero), d, at + plane);
      hn::StoreU(squares, d, at + 2 * plane);
    }
    hn::StoreU(w, d, at);
  });
}

template <OptimizerKind Kind>
void update_each(UpdateRule rule, float* const* rows, size_t plane, ConstMatrix gradients) {
  for (size_t r = 0; r < gradients.rows; ++r)
    update_weights<Kind>(rule, rows[r], plane, gradients.row(r), gradients.cols);
}

inline void update_planes(const UpdateRule& rule, float* const* rows, size_t plane, ConstMatrix gradients) {
  switch (rule.kind) {
    case OptimizerKind::kSgd: return update_each<OptimizerKind::kSgd>(rule, rows, plane, gradients);
    case OptimizerKind::kMomentum: return update_each<OptimizerKind::kMomentum>(rule, rows, plane, gradients);
    case OptimizerKind::kAdagrad: return update_each<OptimizerKind::kAdagrad>(rule, rows, plane, gradients);
    case OptimizerKind::kAdam: return update_each<OptimizerKind::kAdam>(rule, rows, plane, gradients);
    case OptimizerKind::kFtrl: return update_each<OptimizerKind::kFtrl>(rule, rows, plane, gradients);
  }
}

inline void update(const UpdateRule& rule, Matrix values, const float* gradient) {
  update_planes(rule, &values.data, values.stride, packed(gradient, 1, values.cols));
}

inline void update_rows(const UpdateRule& rule, float* const* rows, ConstMatrix gradients) {
  update_planes(rule, rows, gradients.cols, gradients);
}
