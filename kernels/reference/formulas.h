#pragma once

#include "kernels/matrix.h"

// The notation in which the reference writes its operations.
namespace rectool::formulas {

// Sets each element of `out` to formula(row, column).
template <class Formula>
void write(Target out, const Formula& formula) {
  for (size_t r = 0; r < out.matrix.rows; ++r) {
    for (size_t c = 0; c < out.matrix.cols; ++c) {
      const double value = formula(r, c);
      out.matrix(r, c) = static_cast<float>(out.accumulate ? out.matrix(r, c) + value : value);
    }
  }
}

template <class Term>
double sum(size_t count, const Term& term) {
  double total = 0;
  for (size_t i = 0; i < count; ++i) total += term(i);
  return total;
}

inline double dot(const float* a, const float* b, size_t count) {
  return sum(count, [&](size_t i) { return double{a[i]} * b[i]; });
}

}  // namespace rectool::formulas
