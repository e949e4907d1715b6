// The steps of any softmax, and the sampled one. Part of simd.cpp.

HWY_INLINE float largest(const float* x, size_t count) {
  auto wide = hn::Set(Wide(), -INFINITY);
  size_t i = 0;
  for (; i + kLanes <= count; i += kLanes) wide = hn::Max(wide, hn::LoadU(Wide(), x + i));
  float top = hn::GetLane(hn::MaxOfLanes(Wide(), wide));
  for (; i < count; ++i) top = std::max(top, x[i]);
  return top;
}

// Replaces each x with exp(x - top), and gives their sum. Highway's Exp gives 0 for minus infinity, but also for NaN,
// which must be passed on.
HWY_INLINE float exponentiate(float* x, size_t count, float top) {
  return sum_vectors(count, [=](auto d, size_t i) HWY_ATTR {
    const auto value = hn::LoadU(d, x + i);
    const auto power = hn::IfThenElse(hn::Eq(value, value), hn::Exp(d, hn::Sub(value, hn::Set(d, top))), value);
    hn::StoreU(power, d, x + i);
    return power;
  });
}

HWY_INLINE void scale_by(float factor, float* x, size_t count) {
  for_each_vector(count, [=](auto d, size_t i)
                             HWY_ATTR { hn::StoreU(hn::Mul(hn::LoadU(d, x + i), hn::Set(d, factor)), d, x + i); });
}

HWY_FLATTEN inline void sampled_softmax(const SampledSoftmax& op, size_t first_row, size_t rows) {
  const size_t negatives = op.negative_scores.cols;
  for (size_t r = first_row; r < first_row + rows; ++r) {
    float* const sampled = op.negative_scores.row(r);
    for (size_t i = op.masked.offsets[r]; i < op.masked.offsets[r + 1]; ++i) sampled[op.masked.values[i]] = -INFINITY;

    const size_t first = op.own.offsets[r];
    const size_t count = op.own.offsets[r + 1] - first;
    float* const own = op.own_scores + first;
    const float* const targets = op.target_weights + first;
    const float* const user = op.users.row(r);
    float weight = 0;
    float target_scores = 0;
    for (size_t i = 0; i < count; ++i) {
      const float* const item = op.items.row(op.own.values[first + i]);
      own[i] += sum_vectors(op.users.cols, [=](auto d, size_t c) HWY_ATTR {
        return hn::Mul(hn::LoadU(d, user + c), hn::LoadU(d, item + c));
      });
      weight += targets[i];
      target_scores += targets[i] * own[i];
    }

    const float top = std::max(largest(sampled, negatives), largest(own, count));
    const float total = exponentiate(sampled, negatives, top) + exponentiate(own, count, top);
    op.losses[r] = weight * (top + std::log(total)) - target_scores;
    scale_by(weight / total, sampled, negatives);
    for (size_t i = 0; i < count; ++i) own[i] = weight / total * own[i] - targets[i];
  }
}
