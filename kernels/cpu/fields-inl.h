// Embedding bags, and the interactions between their vectors. Part of simd.cpp.

HWY_INLINE void add_scaled(float factor, const float* from, float* to, size_t count) {
  for_each_vector(count, [=](auto d, size_t i) HWY_ATTR {
    hn::StoreU(hn::MulAdd(hn::Set(d, factor), hn::LoadU(d, from + i), hn::LoadU(d, to + i)), d, to + i);
  });
}

// Adds to `y`, which holds the batch's rows from `first_row` on.
inline void embed(const Bag& given, size_t first_row, Matrix y) {
  const Bag bag = given;  // a local copy stays in registers across the stores
  for (size_t r = first_row; r < first_row + y.rows; ++r) {
    float* to = y.row(r - first_row) + bag.column;
    for (size_t entry = bag.offsets[r]; entry < bag.offsets[r + 1]; ++entry) {
      add_scaled(bag.factor(r, entry), bag.rows.row(bag.indices[entry]), to, bag.rows.cols);
    }
  }
}

inline void embed_backward(const Bag& given, ConstMatrix dy) {
  const Bag bag = given;
  for (size_t r = 0; r < dy.rows; ++r) {
    for (size_t entry = bag.offsets[r]; entry < bag.offsets[r + 1]; ++entry) {
      add_scaled(bag.factor(r, entry), dy.row(r) + bag.column, bag.gradients.row(bag.indices[entry]), bag.rows.cols);
    }
  }
}

// Each field meets the sum of those before it: linear in the number of fields like Rendle's (sum^2 - sum of squares),
// without that form's cancellation.
inline void fm(size_t dim, ConstMatrix x, Matrix y) {
  for (size_t r = 0; r < x.rows; ++r) {
    y(r, 0) = sum_vectors(dim, [&](auto d, size_t i) HWY_ATTR {
      auto before = hn::Zero(d);
      auto pairs = hn::Zero(d);
      for (size_t c = i; c < x.cols; c += dim) {
        const auto field = hn::LoadU(d, x.row(r) + c);
        pairs = hn::MulAdd(field, before, pairs);
        before = hn::Add(before, field);
      }
      return pairs;
    });
  }
}

inline void fm_backward(size_t dim, ConstMatrix x, ConstMatrix dy, Target dx) {
  for (size_t r = 0; r < x.rows; ++r) {
    const float* fields = x.row(r);
    float* to = dx.matrix.row(r);
    const float slope = dy(r, 0);
    for_each_vector(dim, [=](auto d, size_t i) HWY_ATTR {
      auto total = hn::Zero(d);
      for (size_t c = i; c < x.cols; c += dim) total = hn::Add(total, hn::LoadU(d, fields + c));
      for (size_t c = i; c < x.cols; c += dim) {
        put(d, hn::Mul(hn::Set(d, slope), hn::Sub(total, hn::LoadU(d, fields + c))), to + c, dx.accumulate);
      }
    });
  }
}

inline void pairwise_dots(size_t dim, ConstMatrix x, Matrix y) {
  for (size_t r = 0; r < x.rows; ++r) {
    const float* const end = x.row(r) + x.cols;
    float* to = y.row(r);
    for (const float* a = x.row(r); a != end; a += dim) {
      for (const float* b = a + dim; b != end; b += dim) {
        *to++ = sum_vectors(
            dim, [=](auto d, size_t i) HWY_ATTR { return hn::Mul(hn::LoadU(d, a + i), hn::LoadU(d, b + i)); });
      }
    }
  }
}

inline void pairwise_dots_backward(size_t dim, ConstMatrix x, ConstMatrix dy, Target dx) {
  for (size_t r = 0; r < x.rows; ++r) {
    const float* fields = x.row(r);
    float* to = dx.matrix.row(r);
    if (!dx.accumulate) std::fill_n(to, x.cols, 0.0F);
    for_each_vector(dim, [=](auto d, size_t i) HWY_ATTR {
      const float* slope = dy.row(r);
      for (size_t a = i; a < x.cols; a += dim) {
        const auto first = hn::LoadU(d, fields + a);
        auto total = hn::Zero(d);
        for (size_t b = a + dim; b < x.cols; b += dim) {
          const auto factor = hn::Set(d, *slope++);
          total = hn::MulAdd(factor, hn::LoadU(d, fields + b), total);
          put(d, hn::Mul(factor, first), to + b, true);
        }
        put(d, total, to + a, true);
      }
    });
  }
}
