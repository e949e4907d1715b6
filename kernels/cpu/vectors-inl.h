// These helpers are shared by all kernels. The file is a part of simd.cpp.

namespace hn = hwy::HWY_NAMESPACE;
using Wide = hn::ScalableTag<float>;
inline constexpr size_t kLanes = hn::MaxLanes(Wide());
inline constexpr size_t kLineFloats = 16;

// Calls body(tag, index) over [0, count) with ever narrower vectors, so no access passes the end and an embedding of
// ten floats needs no padding.
template <class Body>
HWY_INLINE void for_each_vector(size_t count, const Body& body) {
  size_t i = 0;
  for (; i + kLanes <= count; i += kLanes) body(Wide(), i);
  if constexpr (kLanes > 8) {
    if (i + 8 <= count) body(hn::CappedTag<float, 8>(), std::exchange(i, i + 8));
  }
  if constexpr (kLanes > 4) {
    if (i + 4 <= count) body(hn::CappedTag<float, 4>(), std::exchange(i, i + 4));
  }
  if constexpr (kLanes > 2) {
    if (i + 2 <= count) body(hn::CappedTag<float, 2>(), std::exchange(i, i + 2));
  }
  if (i < count) body(hn::CappedTag<float, 1>(), i);
}

// The sum of all lanes of term(tag, index) over [0, count).
template <class Term>
HWY_INLINE float sum_vectors(size_t count, const Term& term) {
  auto wide = hn::Zero(Wide());
  float rest = 0;
  for_each_vector(count, [&](auto d, size_t i) HWY_ATTR {
    if constexpr (std::is_same_v<decltype(d), Wide>) {
      wide = hn::Add(wide, term(d, i));
    } else {
      rest += hn::GetLane(hn::SumOfLanes(d, term(d, i)));
    }
  });
  return hn::GetLane(hn::SumOfLanes(Wide(), wide)) + rest;
}

template <class D>
HWY_INLINE void put(D d, hn::Vec<D> value, float* to, bool accumulate) {
  hn::StoreU(accumulate ? hn::Add(value, hn::LoadU(d, to)) : value, d, to);
}

HWY_INLINE void put_row(const float* from, float* to, size_t count, bool accumulate) {
  for_each_vector(count, [=](auto d, size_t i) HWY_ATTR { put(d, hn::LoadU(d, from + i), to + i, accumulate); });
}

// It does not use Max(x, 0), which may turn NaN into 0 and hide a divergence.
template <class D>
HWY_INLINE hn::Vec<D> rectify(D d, hn::Vec<D> x) {
  return hn::IfThenZeroElse(hn::Lt(x, hn::Zero(d)), x);
}
