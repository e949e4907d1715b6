// Sums in a fixed order: down the rows by threads that each take a short run, and along a row by a warp.
#include <algorithm>

#include "kernels/cuda/device/cells.cuh"
#include "kernels/cuda/kernels.h"
#include "kernels/cuda/operands.h"

namespace rectool::cuda {
namespace {

constexpr size_t kRowsPerThread = 32;
constexpr size_t kRowsPerWarp = 1024;
constexpr size_t kSquaresPerWarp = 4096;
// This many loads of a thread wait for memory together.
constexpr unsigned kLoadsInFlight = 8;

__device__ float factor_at(const ConstMatrix& x, size_t r, size_t c) {
  return x.data == nullptr ? 1 : x(x.rows == 1 ? 0 : r, x.cols == 1 ? 0 : c);
}

__device__ float term_at(const Product& op, size_t r, size_t c) {
  return factor_at(op.a, r, c) * factor_at(op.b, r, c);
}

// Each row of the output gets its own run of the `rows`.
void sum_runs_of_rows(Context& context, const Product& op, size_t rows) {
  for_each_cell(context, "sum_rows", op.out.matrix.rows, op.out.matrix.cols, [=] __device__(size_t run, size_t c) {
    float terms[kRowsPerThread];
#pragma unroll
    for (size_t i = 0; i < kRowsPerThread; ++i) terms[i] = term_at(op, smaller(run * kRowsPerThread + i, rows - 1), c);
    float sum = 0;
#pragma unroll
    for (size_t i = 0; i < kRowsPerThread; ++i) sum += run * kRowsPerThread + i < rows ? terms[i] : 0;
    store(op.out, run, c, op.scale * sum);
  });
}

// Each column gets a warp. Its loads are scattered, so this is for a matrix that is small enough to be in the cache.
void sum_all_rows(Context& context, const Product& op, size_t rows) {
  for_each_warp(context, "sum_all_rows", op.out.matrix.cols, [=] __device__(size_t c, const Warp& warp) {
    const float total = sum_over(warp, rows, [&](size_t r) { return term_at(op, r, c); });
    warp.each([&](unsigned lane) {
      if (lane == 0) store(op.out, 0, c, op.scale * total);
    });
  });
}

void sum_columns(Context& context, const Product& op, size_t cols) {
  for_each_warp(context, "sum_columns", op.out.matrix.rows, [=] __device__(size_t r, const Warp& warp) {
    const float total = sum_over(warp, cols, [&](size_t c) { return term_at(op, r, c); });
    warp.each([&](unsigned lane) {
      if (lane == 0) store(op.out, r, 0, op.scale * total);
    });
  });
}

// A thread has one pack of a run of rows. It shuts `dy` where `y` is not positive, and sums what is left.
template <class T, unsigned kPack>
void gate_and_sum(Context& context, View<const T> y, View<T> dy, Matrix sums) {
  for_each_cell(context, "bias_relu_backward", sums.rows, y.cols / kPack, [=] __device__(size_t run, size_t pack) {
    constexpr unsigned kRows = kLoadsInFlight / 2;
    const size_t c = pack * kPack;
    const size_t end = smaller(y.rows, (run + 1) * kRowsPerThread);
    float totals[kPack] = {};
    for (size_t first = run * kRowsPerThread; first < end; first += kRows) {
      Pack<kPack, T> outputs[kRows];
      Pack<kPack, T> gradients[kRows];
#pragma unroll
      for (unsigned i = 0; i < kRows; ++i) {
        outputs[i] = Pack<kPack, T>::load(&y(smaller(first + i, end - 1), c));
        gradients[i] = Pack<kPack, T>::load(&dy(smaller(first + i, end - 1), c));
      }
#pragma unroll
      for (unsigned i = 0; i < kRows; ++i) {
        if (first + i >= end) break;
#pragma unroll
        for (unsigned k = 0; k < kPack; ++k) {
          const bool is_open = static_cast<float>(outputs[i][k]) > 0;
          if (!is_open) gradients[i][k] = T();
          totals[k] += static_cast<float>(gradients[i][k]);
        }
        gradients[i].store(&dy(first + i, c));
      }
    }
#pragma unroll
    for (unsigned k = 0; k < kPack; ++k) sums(run, c + k) = totals[k];
  });
}

template <class T>
void gate_and_sum(Context& context, const BiasReluBackward& op, Matrix sums) {
  const View<const T> y = Operand::of(op.y, op.storage).view<const T>();
  const View<T> dy = Operand::of(op.dy, op.storage).view<T>();
  fits_packs(y) && fits_packs(dy) ? gate_and_sum<T, kFullPack<T>>(context, y, dy, sums)
                                  : gate_and_sum<T, 1>(context, y, dy, sums);
}

void square_segments(Context& context, ConstMatrix x, double* sums) {
  const size_t segments = ceil_div(x.cols, kSquaresPerWarp);
  for_each_warp(context, "sum_squares", x.rows * segments, [=] __device__(size_t index, const Warp& warp) {
    const size_t first = index % segments * kSquaresPerWarp;
    const float* values = x.row(index / segments) + first;
    const double total = sum_over(warp, smaller(kSquaresPerWarp, x.cols - first),
                                  [&](size_t i) { return double{values[i] * values[i]}; });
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
  if (summed_rows > kRowsPerWarp || (summed_rows > 1 && summed_cols > 1)) {
    const Matrix runs =
        context.temporary_matrix(ceil_div(summed_rows, kRowsPerThread), std::max(summed_cols, out.cols));
    sum_runs_of_rows(context, {op.a, op.b, assign(runs)}, summed_rows);
    multiply(context, {runs, {}, op.out, op.scale});
  } else if (summed_rows > 1) {
    sum_all_rows(context, op, summed_rows);
  } else if (summed_cols > 1) {
    sum_columns(context, op, summed_cols);
  } else {
    map_cells(context, "multiply", op.a, op.b, op.out,
              [scale = op.scale] __device__(float a, float b, size_t, size_t) { return scale * (a * b); });
  }
}

void bias_relu_backward(Context& context, const BiasReluBackward& op) {
  const Matrix sums = context.temporary_matrix(ceil_div(op.y.rows, kRowsPerThread), op.y.cols);
  op.storage == Storage::kBf16 ? gate_and_sum<Bf16>(context, op, sums) : gate_and_sum<float>(context, op, sums);
  multiply(context, {.a = sums, .out = op.d_bias});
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
    const double total = sum_over(warp, count, [&](size_t i) { return sums[i]; });
    warp.each([&](unsigned lane) {
      if (lane == 0) sums[count] = total;
    });
  });
  return sums + count;
}

}  // namespace rectool::cuda
