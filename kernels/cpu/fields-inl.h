// Embedding bags, and the interactions between their vectors. Part of simd.cpp.

HWY_INLINE void add_scaled(float factor, const float* from, float* to, size_t count) {
  for_each_vector(count, [=](auto d, size_t i) HWY_ATTR {
    hn::StoreU(hn::MulAdd(hn::Set(d, factor), hn::LoadU(d, from + i), hn::LoadU(d, to + i)), d, to + i);
  });
}

// Calls take(row, key, factor, dim) for each entry of some rows. One id a row, and one weight a key as linear terms
// have, are common enough to get loops of their own.
template <class Take>
HWY_INLINE void for_each_entry(const Bag& bag, size_t first_row, size_t rows, const Take& take) {
  const auto run = [&](auto dim) HWY_ATTR __attribute__((always_inline)) {
    if (bag.offsets == nullptr && bag.values == nullptr) {
      for (size_t r = first_row; r < first_row + rows; ++r) take(r, bag.indices[r], 1.0F, dim);
      return;
    }
    for (size_t r = first_row, entry = bag.start(r); r < first_row + rows; ++r) {
      for (const size_t end = bag.start(r + 1); entry < end; ++entry)
        take(r, bag.indices[entry], bag.factor(r, entry), dim);
    }
  };
  bag.rows.cols == 1 ? run(std::integral_constant<size_t, 1>()) : run(bag.rows.cols);
}

// Adds to `y`, which holds the batch's rows from `first_row` on.
HWY_FLATTEN inline void embed(const Bag& given, size_t first_row, Matrix y) {
  const Bag bag = given;  // a local copy stays in registers across the stores
  for_each_entry(bag, first_row, y.rows, [&bag, first_row, y](size_t r, size_t key, float factor, auto dim) HWY_ATTR {
    add_scaled(factor, bag.rows.row(key), y.row(r - first_row) + bag.column, dim);
  });
}

// It handles only a range of the bag's keys.
HWY_FLATTEN inline void embed_backward(const Bag& given, ConstMatrix dy, size_t first_key, size_t keys) {
  const Bag bag = given;
  for_each_entry(bag, 0, dy.rows, [&bag, dy, first_key, keys](size_t r, size_t key, float factor, auto dim) HWY_ATTR {
    if (key - first_key < keys) add_scaled(factor, dy.row(r) + bag.column, bag.gradients.row(key), dim);
  });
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
    const float gradient = dy(r, 0);
    for_each_vector(dim, [=](auto d, size_t i) HWY_ATTR {
      auto total = hn::Zero(d);
      for (size_t c = i; c < x.cols; c += dim) total = hn::Add(total, hn::LoadU(d, fields + c));
      for (size_t c = i; c < x.cols; c += dim) {
        put(d, hn::Mul(hn::Set(d, gradient), hn::Sub(total, hn::LoadU(d, fields + c))), to + c, dx.accumulate);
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
      const float* gradient = dy.row(r);
      for (size_t a = i; a < x.cols; a += dim) {
        const auto first = hn::LoadU(d, fields + a);
        auto total = hn::Zero(d);
        for (size_t b = a + dim; b < x.cols; b += dim) {
          const auto factor = hn::Set(d, *gradient++);
          total = hn::MulAdd(factor, hn::LoadU(d, fields + b), total);
          put(d, hn::Mul(factor, first), to + b, true);
        }
        put(d, total, to + a, true);
      }
    });
  }
}

inline void transpose_fields(const FieldTranspose& op, ConstMatrix x, Target y) {
  for (size_t r = 0; r < x.rows; ++r) {
    if (op.block == 1) {
      transpose(packed(x.row(r), op.fields, op.dim), {packed(y.matrix.row(r), op.dim, op.fields), y.accumulate});
      continue;
    }
    float* to = y.matrix.row(r);
    for (size_t first = 0; first < op.dim; first += op.block) {
      for (size_t c = first; c < x.cols; c += op.dim, to += op.block) put_row(x.row(r) + c, to, op.block, y.accumulate);
    }
  }
}
