// Stored parameters: reading, writing and updating them. Neighbouring threads have neighbouring weights.
#include <cfloat>

#include "kernels/cuda/device/launch.cuh"
#include "kernels/cuda/kernels.h"

namespace rectool::cuda {
namespace {

// A weight and its optimizer's state, in registers.
struct Weight {
  float value = 0;
  float first = 0;   // the velocity, Adagrad's sum, Adam's mean, or FTRL's z
  float second = 0;  // Adam's or FTRL's squares

  // In memory, the state lies at steps of `stride` after the weight.
  __device__ static Weight load(OptimizerKind kind, const float* at, size_t stride) {
    return {at[0], state_size(kind) > 0 ? at[stride] : 0, state_size(kind) > 1 ? at[2 * stride] : 0};
  }
  __device__ void store(OptimizerKind kind, float* at, size_t stride) const {
    at[0] = value;
    if (state_size(kind) > 0) at[stride] = first;
    if (state_size(kind) > 1) at[2 * stride] = second;
  }

  __device__ void apply_catch_up(MomentumCatchUp catch_up) {
    value += catch_up.distance * first;
    first *= catch_up.decay;
  }

  __device__ void step(const UpdateRule& rule, const Guard& guard, float gradient) {
    if (guard.overflowed != 0) return;
    const bool clipped = rule.clippable && guard.excess * rule.gradient_scale > 1;
    const float scaled = clipped ? gradient / guard.excess : gradient * rule.gradient_scale;
    const float g = scaled + rule.l2 * value;
    switch (rule.kind) {
      case OptimizerKind::kSgd: value -= rule.rate * g; break;
      case OptimizerKind::kMomentum:
        first = rule.beta1 * first - rule.rate * g;
        value += first;
        break;
      case OptimizerKind::kAdagrad:
        first += g * g;
        value -= rule.rate * g / (sqrtf(first) + rule.epsilon);
        break;
      case OptimizerKind::kAdam:
        first = rule.beta1 * first + (1 - rule.beta1) * g;
        second = rule.beta2 * second + (1 - rule.beta2) * g * g;
        value -= rule.rate * first * rule.correction1 / (sqrtf(second * rule.correction2) + rule.epsilon);
        break;
      case OptimizerKind::kFtrl: {
        const float spread = sqrtf(second + scaled * scaled) + rule.epsilon;
        const float penalties = second == 0 ? 0 : rule.l2 * value + copysignf(rule.l1, value);
        const float scaled_z =
            value == 0 ? rule.rate * (first + scaled) : rule.rate * (scaled - penalties) - spread * value;
        const float z = value == 0 ? first + scaled : scaled_z * rule.inverse_rate();
        value = -copysignf(rectified(fabsf(scaled_z) - rule.rate * rule.l1), scaled_z) / (spread + rule.rate * rule.l2);
        first = value == 0 ? z : 0;
        second += scaled * scaled;
        break;
      }
    }
  }
};

// A thread has one column of so many rows, whose loads wait for memory together.
constexpr unsigned kRowsRead = 4;
constexpr unsigned kRowsUpdated = 2;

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
  for_each_index(context, "update", values.cols, [=] __device__(size_t c) {
    Weight weight = Weight::load(rule.kind, values.data + c, values.stride);
    weight.step(rule, *guard, gradient[c]);
    weight.store(rule.kind, values.data + c, values.stride);
  });
}

void update_rows(Context& context, const UpdateRule& rule, const Guard* guard, float* const* rows,
                 const MomentumCatchUp* catch_ups, ConstMatrix gradients) {
  const size_t width = gradients.cols;
  for_each_cell(context, "update_rows", ceil_div(gradients.rows, kRowsUpdated), width,
                [=] __device__(size_t group, size_t c) {
                  Weight weights[kRowsUpdated];
                  float row_gradients[kRowsUpdated];
                  float* row_starts[kRowsUpdated];
                  const Guard verdict = *guard;
#pragma unroll
                  for (unsigned i = 0; i < kRowsUpdated; ++i) {
                    const size_t r = smaller(group * kRowsUpdated + i, gradients.rows - 1);
                    row_starts[i] = rows[r];
                    row_gradients[i] = gradients(r, c);
                    if (row_starts[i] != nullptr) weights[i] = Weight::load(rule.kind, row_starts[i] + c, width);
                  }
#pragma unroll
                  for (unsigned i = 0; i < kRowsUpdated; ++i) {
                    const size_t r = group * kRowsUpdated + i;
                    if (r >= gradients.rows || row_starts[i] == nullptr) continue;
                    if (catch_ups != nullptr) weights[i].apply_catch_up(catch_ups[r]);
                    weights[i].step(rule, verdict, row_gradients[i]);
                    weights[i].store(rule.kind, row_starts[i] + c, width);
                  }
                });
}

void read_rows(Context& context, const char* name, float* const* rows, const MomentumCatchUp* catch_ups, Matrix out) {
  for_each_cell(context, name, ceil_div(out.rows, kRowsRead), out.cols, [=] __device__(size_t group, size_t c) {
    float values[kRowsRead];
#pragma unroll
    for (unsigned i = 0; i < kRowsRead; ++i) {
      const size_t r = smaller(group * kRowsRead + i, out.rows - 1);
      const float* row = rows[r];
      values[i] = row == nullptr ? 0 : row[c];
      if (catch_ups != nullptr && row != nullptr) values[i] += catch_ups[r].distance * row[out.cols + c];
    }
#pragma unroll
    for (unsigned i = 0; i < kRowsRead; ++i) {
      if (group * kRowsRead + i < out.rows) out(group * kRowsRead + i, c) = values[i];
    }
  });
}

void write_rows(Context& context, float* const* rows, ConstMatrix values) {
  for_each_cell(context, "write_rows", values.rows, values.cols, [=] __device__(size_t r, size_t c) {
    if (rows[r] != nullptr) rows[r][c] = values(r, c);
  });
}

}  // namespace rectool::cuda
