// Sums in a fixed order: down the rows by threads that each take a short run, and along a row by a warp.
#include <algorithm>

#include "kernels/cuda/kernels.h"
#include "kernels/cuda/launch.cuh"

namespace rectool::cuda {
namespace {

constexpr size_t kRowsPerThread = 64;
constexpr size_t kSquaresPerWarp = 4096;

__device__ float factor_at(const ConstMatrix& x, size_t r, size_t c) {
  return x.data == nullptr ? 1 : x(x.rows == 1 ? 0 : r, x.cols == 1 ? 0 : c);
}

__device__ float term_at(const Product& op, size_t r, size_t c) {
  return factor_at(op.a, r, c) * factor_at(op.b, r, c);
}

// Each row of the output gets its own run of the `rows`.
void sum_runs_of_rows(Context& context, const Product& op, size_t rows) {
  for_each_cell(context, "sum_rows", op.out.matrix.rows, op.out.matrix.cols, [=] __device__(size_t run, size_t c) {
    float sum = 0;
    for (size_t r = run * kRowsPerThread; r < rows && r < (run + 1) * kRowsPerThread; ++r) sum += term_at(op, r, c);
    store(op.out, run, c, op.scale * sum);
  });
}

void sum_columns(Context& context, const Product& op, size_t cols) {
  for_each_warp(context, "sum_columns", op.out.matrix.rows, [=] __device__(size_t r, const Warp& warp) {
    const float total = warp.sum([&](unsigned lane) {
      float sum = 0;
      for (size_t c = lane; c < cols; c += kWarpLanes) sum += term_at(op, r, c);
      return sum;
    });
    warp.each([&](unsigned lane) {
      if (lane == 0) store(op.out, r, 0, op.scale * total);
    });
  });
}

void square_segments(Context& context, ConstMatrix x, double* sums) {
  const size_t segments = ceil_div(x.cols, kSquaresPerWarp);
  for_each_warp(context, "sum_squares", x.rows * segments, [=] __device__(size_t index, const Warp& warp) {
    const size_t first = index % segments * kSquaresPerWarp;
    const float* row = x.row(index / segments);
    const double total = warp.sum([&](unsigned lane) {
      float sum = 0;
      for (size_t c = first + lane; c < x.cols && c < first + kSquaresPerWarp; c += kWarpLanes) sum += row[c] * row[c];
      return double{sum};
    });
    warp.each([&](unsigned lane) {
      if (lane == 0) sums[index] = total;
    });
  });
}

}  // namespace

void multiply(Context& context, const Product& op) {
  const Matrix out = op.out.matrix;
  const size_t summed_rows = out.rows == 1 ? std::max(op.a.rows, op.b.rows) : 1;
  const size_t summed_cols = out.cols == 1 ? std::max(op.a.cols, op.b.cols) : 1;
  if (summed_rows > kRowsPerThread || (summed_rows > 1 && summed_cols > 1)) {
    const Matrix runs =
        context.temporary_matrix(ceil_div(summed_rows, kRowsPerThread), std::max(summed_cols, out.cols));
    sum_runs_of_rows(context, {op.a, op.b, assign(runs)}, summed_rows);
    multiply(context, {runs, {}, op.out, op.scale});
  } else if (summed_rows > 1) {
    sum_runs_of_rows(context, op, summed_rows);
  } else if (summed_cols > 1) {
    sum_columns(context, op, summed_cols);
  } else {
    for_each_cell(context, "multiply", out.rows, out.cols,
                  [=] __device__(size_t r, size_t c) { store(op.out, r, c, op.scale * term_at(op, r, c)); });
  }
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

const double* sum_squares(Context& context, std::span<const ConstMatrix> parts) {
  const auto segments_of = [](const ConstMatrix& x) { return x.rows * ceil_div(x.cols, kSquaresPerWarp); };
  size_t count = 0;
  for (const ConstMatrix& x : parts) count += segments_of(x);
  auto* sums = context.temporary<double>(count + 1);
  double* next = sums;
  for (const ConstMatrix& x : parts) {
    square_segments(context, x, next);
    next += segments_of(x);
  }
  for_each_warp(context, "sum_squares", 1, [=] __device__(size_t, const Warp& warp) {
    const double total = warp.sum([&](unsigned lane) {
      double sum = 0;
      for (size_t i = lane; i < count; i += kWarpLanes) sum += sums[i];
      return sum;
    });
    warp.each([&](unsigned lane) {
      if (lane == 0) sums[count] = total;
    });
  });
  return sums + count;
}

}  // namespace rectool::cuda
