// Stored parameters: reading, writing and updating them, a thread for each weight.
#include <cfloat>

#include "kernels/cuda/kernels.h"
#include "kernels/cuda/launch.cuh"

namespace rectool::cuda {
namespace {

// The weight's state lies at steps of `stride` after it.
__device__ void step_weight(const UpdateRule& rule, const Guard& guard, float gradient, float* weight, size_t stride) {
  if (guard.overflowed != 0) return;
  const bool clipped = rule.clippable && guard.excess * rule.gradient_scale > 1;
  const float w = *weight;
  const float scaled = clipped ? gradient / guard.excess : gradient * rule.gradient_scale;
  const float g = scaled + rule.l2 * w;
  switch (rule.kind) {
    case OptimizerKind::kSgd: *weight = w - rule.rate * g; break;
    case OptimizerKind::kMomentum: *weight = w + (weight[stride] = rule.beta1 * weight[stride] - rule.rate * g); break;
    case OptimizerKind::kAdagrad: *weight = w - rule.rate * g / (sqrtf(weight[stride] += g * g) + rule.epsilon); break;
    case OptimizerKind::kAdam: {
      const float mean = weight[stride] = rule.beta1 * weight[stride] + (1 - rule.beta1) * g;
      const float squares = weight[2 * stride] = rule.beta2 * weight[2 * stride] + (1 - rule.beta2) * g * g;
      *weight = w - rule.rate * mean * rule.correction1 / (sqrtf(squares * rule.correction2) + rule.epsilon);
      break;
    }
    case OptimizerKind::kFtrl: {
      const float before = weight[2 * stride];
      const float root = sqrtf(weight[2 * stride] = before + scaled * scaled);
      const float z = weight[stride] =
          (before == 0 ? -w * rule.epsilon : weight[stride]) + rule.rate * scaled - (root - sqrtf(before)) * w;
      *weight = -copysignf(rectified(fabsf(z) - rule.rate * rule.l1), z) / (rule.epsilon + root + rule.rate * rule.l2);
      break;
    }
  }
}

}  // namespace

void judge_gradient(Context& context, const double* squares, float inverse_clip_norm, uint64_t step, Guard* guard,
                    uint64_t* overflowed_step) {
  for_each_index(context, "judge_gradient", 1, [=] __device__(size_t) {
    if (guard->overflowed != 0) return;
    guard->excess = static_cast<float>(sqrt(*squares) * inverse_clip_norm);
    if (*squares <= DBL_MAX) return;
    guard->overflowed = 1;
    *overflowed_step = step;
  });
}

void update(Context& context, const UpdateRule& rule, const Guard* guard, Matrix values, const float* gradient) {
  for_each_index(context, "update", values.cols,
                 [=] __device__(size_t c) { step_weight(rule, *guard, gradient[c], values.data + c, values.stride); });
}

void update_rows(Context& context, const UpdateRule& rule, const Guard* guard, float* const* rows,
                 ConstMatrix gradients) {
  for_each_cell(context, "update_rows", gradients.rows, gradients.cols, [=] __device__(size_t r, size_t c) {
    step_weight(rule, *guard, gradients(r, c), rows[r] + c, gradients.cols);
  });
}

void read_rows(Context& context, float* const* rows, const Coast* coasts, Matrix out) {
  for_each_cell(context, "read_rows", out.rows, out.cols, [=] __device__(size_t r, size_t c) {
    const float* row = rows[r];
    out(r, c) = row == nullptr ? 0 : coasts == nullptr ? row[c] : row[c] + coasts[r].distance * row[out.cols + c];
  });
}

void write_rows(Context& context, float* const* rows, ConstMatrix values) {
  for_each_cell(context, "write_rows", values.rows, values.cols,
                [=] __device__(size_t r, size_t c) { rows[r][c] = values(r, c); });
}

void coast_rows(Context& context, float* const* rows, const Coast* coasts, size_t count, size_t width) {
  for_each_cell(context, "coast_rows", count, width, [=] __device__(size_t r, size_t c) {
    rows[r][c] += coasts[r].distance * rows[r][width + c];
    rows[r][width + c] *= coasts[r].decay;
  });
}

}  // namespace rectool::cuda
