#pragma once

#include <cmath>

#include "kernels/operations.h"

// One row of a Loss, in double. It is a small part of a step, so all backends use this one.
namespace rectool {

RECTOOL_ANY_DEVICE inline double log_sum_exp(const float* x, size_t count) {
  double top = x[0];
  for (size_t i = 1; i < count; ++i) top = top < x[i] ? x[i] : top;
  double total = 0;
  for (size_t i = 0; i < count; ++i) total += std::exp(x[i] - top);
  return top + std::log(total);
}

// Writes the row's predictions and scaled gradient, and returns its loss.
RECTOOL_ANY_DEVICE inline double row_loss(const Loss& op, size_t r, double scale) {
  const double x = op.input(r, 0);
  const double y = op.labels[r];
  const auto at_least = [](double value, double floor) { return value < floor ? floor : value; };
  const auto emit = [&](size_t c, double prediction, double derivative) {
    op.predictions(r, c) = static_cast<float>(prediction);
    op.gradient(r, c) = static_cast<float>(scale * derivative);
  };
  switch (op.kind) {
    case LossKind::kLogistic: {
      const double p = 1 / (1 + std::exp(-x));
      emit(0, p, p - y);
      return at_least(x, 0) - x * y + std::log1p(std::exp(-std::abs(x)));
    }
    case LossKind::kProbability: {
      constexpr double kFloor = 1e-12;  // a float probability can be exactly 0 or 1
      emit(0, x, (x - y) / at_least(x * (1 - x), kFloor));
      return -std::log(at_least(y > 0 ? x : 1 - x, kFloor));
    }
    case LossKind::kSoftmax: {
      const double normalizer = log_sum_exp(op.input.row(r), op.input.cols);
      const auto label = static_cast<size_t>(y);
      for (size_t c = 0; c < op.input.cols; ++c) {
        const double p = std::exp(op.input(r, c) - normalizer);
        emit(c, p, c == label ? p - 1 : p);
      }
      return normalizer - op.input(r, label);
    }
    case LossKind::kSquaredError: break;
  }
  emit(0, x, 2 * (x - y));
  return (x - y) * (x - y);
}

RECTOOL_ANY_DEVICE inline void take_row_loss(const Loss& op, size_t r) {
  const double scale = double{op.scale} * op.weights[r];
  op.losses[r] = static_cast<float>(scale * row_loss(op, r, scale));
}

}  // namespace rectool
