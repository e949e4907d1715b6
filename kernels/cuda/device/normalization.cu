// Softmax and layer normalization along a row, a warp for each; and batch normalization down the columns, from the sums
// of reductions.cu.
#include "kernels/cuda/device/launch.cuh"
#include "kernels/cuda/kernels.h"

namespace rectool::cuda {
namespace {

__device__ float inverse_deviation(const Normalization& norm, size_t c) {
  return 1 / sqrtf(norm.variance[c] + Normalization::kEpsilon);
}

struct RowMoments {
  float mean;
  float inverse_deviation;

  __device__ float standardize(float x) const { return (x - mean) * inverse_deviation; }
};

__device__ RowMoments row_moments(const Warp& warp, const float* x, size_t count) {
  const float share = 1 / static_cast<float>(count);
  const float mean = share * sum_over(warp, count, [&](size_t c) { return x[c]; });
  const float squares = sum_over(warp, count, [&](size_t c) { return (x[c] - mean) * (x[c] - mean); });
  return {mean, 1 / sqrtf(share * squares + Normalization::kEpsilon)};
}

}  // namespace

void softmax(Context& context, ConstMatrix x, Matrix y) {
  for_each_warp(context, "softmax", x.rows, [=] __device__(size_t r, const Warp& warp) {
    const float largest = largest_of(warp, x.cols, [&](size_t c) { return x(r, c); });
    const float total = sum_over(warp, x.cols, [&](size_t c) { return expf(x(r, c) - largest); });
    warp.each([&](unsigned lane) {
      for (size_t c = lane; c < x.cols; c += kWarpLanes) y(r, c) = expf(x(r, c) - largest) / total;
    });
  });
}

void softmax_backward(Context& context, ConstMatrix y, ConstMatrix dy, Target dx) {
  for_each_warp(context, "softmax_backward", y.rows, [=] __device__(size_t r, const Warp& warp) {
    const float expected = sum_over(warp, y.cols, [&](size_t c) { return y(r, c) * dy(r, c); });
    warp.each([&](unsigned lane) {
      for (size_t c = lane; c < y.cols; c += kWarpLanes) store(dx, r, c, y(r, c) * (dy(r, c) - expected));
    });
  });
}

// In two passes, which lose nothing when the mean is far larger than the spread.
void moments(Context& context, ConstMatrix x, float* mean, float* variance) {
  const float share = 1 / static_cast<float>(x.rows);
  multiply(context, {x, {}, assign(packed(mean, 1, x.cols)), share});
  const Matrix centred = context.temporary_matrix(x.rows, x.cols);
  for_each_cell(context, "centre", x.rows, x.cols,
                [=] __device__(size_t r, size_t c) { centred(r, c) = x(r, c) - mean[c]; });
  multiply(context, {centred, centred, assign(packed(variance, 1, x.cols)), share});
}

void normalize(Context& context, const Normalization& norm, ConstMatrix x, Matrix y) {
  for_each_cell(context, "normalize", x.rows, x.cols, [=] __device__(size_t r, size_t c) {
    y(r, c) = norm.gain[c] * (x(r, c) - norm.mean[c]) * inverse_deviation(norm, c) + norm.shift[c];
  });
}

// Ioffe and Szegedy (2015), with the paths through the mean and the variance written in the two parameters' gradients.
void normalize_backward(Context& context, const Normalization& norm, ConstMatrix x, ConstMatrix dy, Target dx,
                        float* d_gain, float* d_shift) {
  const Matrix standard = context.temporary_matrix(x.rows, x.cols);
  for_each_cell(context, "standardize", x.rows, x.cols, [=] __device__(size_t r, size_t c) {
    standard(r, c) = (x(r, c) - norm.mean[c]) * inverse_deviation(norm, c);
  });
  multiply(context, {dy, standard, assign(packed(d_gain, 1, x.cols))});
  multiply(context, {dy, {}, assign(packed(d_shift, 1, x.cols))});
  const float share = 1 / static_cast<float>(x.rows);
  for_each_cell(context, "normalize_backward", x.rows, x.cols, [=] __device__(size_t r, size_t c) {
    const float through_moments = share * (d_shift[c] + standard(r, c) * d_gain[c]);
    store(dx, r, c, norm.gain[c] * inverse_deviation(norm, c) * (dy(r, c) - through_moments));
  });
}

void layer_norm(Context& context, const LayerNorm& op, Matrix y) {
  for_each_warp(context, "layer_norm", y.rows, [=] __device__(size_t r, const Warp& warp) {
    const RowMoments row = row_moments(warp, op.x.row(r), y.cols);
    warp.each([&](unsigned lane) {
      for (size_t c = lane; c < y.cols; c += kWarpLanes)
        y(r, c) = op.gain[c] * row.standardize(op.x(r, c)) + op.shift[c];
    });
  });
}

void layer_norm_backward(Context& context, const LayerNorm& op, ConstMatrix dy, Target dx, float* d_gain,
                         float* d_shift) {
  const Matrix standard = context.temporary_matrix(dy.rows, dy.cols);
  const float share = 1 / static_cast<float>(dy.cols);
  for_each_warp(context, "layer_norm_backward", dy.rows, [=] __device__(size_t r, const Warp& warp) {
    const RowMoments row = row_moments(warp, op.x.row(r), dy.cols);
    const auto d_standard = [&](size_t c) { return dy(r, c) * op.gain[c]; };
    const float d_mean = share * sum_over(warp, dy.cols, d_standard);
    const float d_spread =
        share * sum_over(warp, dy.cols, [&](size_t c) { return d_standard(c) * row.standardize(op.x(r, c)); });
    warp.each([&](unsigned lane) {
      for (size_t c = lane; c < dy.cols; c += kWarpLanes) {
        standard(r, c) = row.standardize(op.x(r, c));
        store(dx, r, c, row.inverse_deviation * (d_standard(c) - d_mean - standard(r, c) * d_spread));
      }
    });
  });
  multiply(context, {dy, standard, assign(packed(d_gain, 1, dy.cols))});
  multiply(context, {dy, {}, assign(packed(d_shift, 1, dy.cols))});
}

}  // namespace rectool::cuda
