#pragma once

#include <cstdint>

#include "kernels/matrix.h"

// The arguments of the Backend's larger operations.
namespace rectool {

// out = relu?(op(a) op(b) + bias)
struct Gemm {
  ConstMatrix a;
  ConstMatrix b;
  Target out;
  bool transpose_a = false;
  bool transpose_b = false;
  const float* bias = nullptr;  // one per column of `out`
  bool relu = false;

  size_t depth() const { return transpose_a ? a.rows : a.cols; }
};

// out = scale * a * b, element by element. An operand with one row or one column is repeated along that axis, and an
// `out` with one row or one column receives the sum along it. So this one operation copies, adds, gates and reduces,
// and is its own gradient.
struct Product {
  ConstMatrix a;
  ConstMatrix b;  // without data: ones
  Target out;
  float scale = 1;
};

enum class Activation { kRelu, kSigmoid, kTanh, kSoftmax };

// Zeroes each element with probability `rate` and scales the rest by 1 / (1 - rate).
struct DropoutMask {
  float rate = 0;
  uint64_t seed = 0;
  const uint32_t* positions = nullptr;  // each row's place in the whole batch, so that slicing keeps the mask
};

// One slot's ids for a batch: row r owns entries offsets[r] to offsets[r + 1].
struct Bag {
  const uint32_t* offsets = nullptr;
  const uint32_t* indices = nullptr;  // into `rows`
  const float* values = nullptr;      // a factor per entry, or null
  bool mean = false;                  // divide by the number of entries
  ConstMatrix rows;
  Matrix gradients;   // shaped as `rows`
  size_t table = 0;   // bags of one table share `gradients`
  size_t column = 0;  // where the pooled vector goes in the output

  float factor(size_t row, size_t entry) const {
    const float value = values != nullptr ? values[entry] : 1.0F;
    return mean ? value / static_cast<float>(offsets[row + 1] - offsets[row]) : value;
  }
};

// y = gain (x - mean) / sqrt(variance + epsilon) + shift, with one value of each per column.
struct Normalization {
  static constexpr float kEpsilon = 1e-5F;

  const float* mean = nullptr;
  const float* variance = nullptr;
  const float* gain = nullptr;
  const float* shift = nullptr;

  Normalization from(size_t column) const { return {mean + column, variance + column, gain + column, shift + column}; }
};

enum class LossKind {
  kLogistic,     // binary cross-entropy of a logit
  kProbability,  // binary cross-entropy of a probability
  kSoftmax,      // cross-entropy of one logit per class; the label is the class's index
  kSquaredError,
};

// Row r gets losses[r] = scale * weights[r] * loss, and that value's gradient. Nothing is averaged here: only the
// parameter store knows the weight of the whole batch.
struct Loss {
  LossKind kind = LossKind::kLogistic;
  ConstMatrix input;
  const float* labels = nullptr;
  const float* weights = nullptr;
  float scale = 1;
  Matrix predictions;
  float* losses = nullptr;
  Matrix gradient;
};

enum class OptimizerKind { kSgd, kMomentum, kAdagrad, kAdam, kFtrl };

// How many values an optimizer keeps per weight. All start at zero.
constexpr size_t state_size(OptimizerKind kind) {
  if (kind == OptimizerKind::kSgd) return 0;
  return kind == OptimizerKind::kAdam || kind == OptimizerKind::kFtrl ? 2 : 1;
}

// One optimizer step. docs/training.md has the formulas.
struct UpdateRule {
  OptimizerKind kind = OptimizerKind::kSgd;
  float rate = 0;
  float gradient_scale = 1;
  float l1 = 0;
  float l2 = 0;
  float beta1 = 0;  // also momentum's decay
  float beta2 = 0;
  float epsilon = 0;      // also FTRL's beta
  float correction1 = 1;  // Adam's 1 / (1 - beta^step)
  float correction2 = 1;
};

}  // namespace rectool
