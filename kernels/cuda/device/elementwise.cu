// A thread for each element or pack of them, or for each row of a loss.
#include "kernels/cuda/device/cells.cuh"
#include "kernels/cuda/kernels.h"
#include "kernels/random.h"
#include "kernels/row_loss.h"

namespace rectool::cuda {
namespace {

// GELU and SiLU are each x times a gate.
__device__ float gate_of(Activation function, float x) {
  return function == Activation::kGelu ? erfcf(-x * kInverseRootOfTwo) / 2 : 1 / (1 + expf(-x));
}

__device__ float gated_slope(Activation function, float x) {
  const float gate = gate_of(function, x);
  return gate + x * (function == Activation::kGelu ? kNormalDensityAtZero * expf(-x * x / 2) : gate * (1 - gate));
}

}  // namespace

void fill_zeros(Context& context, Matrix out) {
  if (!out.is_packed())
    return for_each_cell(context, "fill_zeros", out.rows, out.cols,
                         [=] __device__(size_t r, size_t c) { out(r, c) = 0; });
  if (out.rows * out.cols == 0) return;
  context.queue({"fill_zeros"}, [&](cudaStream_t stream) {
    RECTOOL_CHECK(context.checker(), cudaMemsetAsync(out.data, 0, out.rows * out.cols * sizeof(float), stream));
  });
}

void activate(Context& context, Activation function, ConstMatrix x, Matrix y) {
  map_cells(context, "activate", x, {}, assign(y), [=] __device__(float in, float, size_t, size_t) {
    return function == Activation::kRelu          ? rectified(in)
           : function == Activation::kTanh        ? tanhf(in)
           : gradient_needs_input(function)       ? in * gate_of(function, in)
           : function == Activation::kInverseRoot ? 1 / sqrtf(in + kRootEpsilon)
                                                  : 1 / (1 + expf(-in));
  });
}

void activate_backward(Context& context, Activation function, ConstMatrix y, ConstMatrix dy, Target dx) {
  map_cells(context, "activate_backward", y, dy, dx, [=] __device__(float value, float gradient, size_t, size_t) {
    if (gradient_needs_input(function)) return gradient * gated_slope(function, value);
    if (function == Activation::kRelu) return value > 0 ? gradient : 0;
    if (function == Activation::kInverseRoot) return -gradient * value * value * value / 2;
    return gradient * (function == Activation::kTanh ? 1 - value * value : value * (1 - value));
  });
}

void dropout(Context& context, const DropoutMask& mask, ConstMatrix x, Target y) {
  const auto threshold = static_cast<uint32_t>(mask.rate * kDropoutRange);
  const float scale = 1 / (1 - mask.rate);
  map_cells(context, "dropout", x, {}, y, [=] __device__(float in, float, size_t r, size_t c) {
    return in * (dropout_draw(dropout_row_seed(mask.seed, mask.positions[r]), c) >= threshold ? scale : 0);
  });
}

void transpose_fields(Context& context, const FieldTranspose& op, ConstMatrix x, Target y) {
  for_each_cell(context, "transpose_fields", x.rows, x.cols,
                [=] __device__(size_t r, size_t c) { store(y, r, c, x(r, op.source(c))); });
}

void loss(Context& context, const Loss& op) {
  for_each_index(context, "loss", op.input.rows, [=] __device__(size_t r) { take_row_loss(op, r); });
}

}  // namespace rectool::cuda
