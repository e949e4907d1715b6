#pragma once

#include "kernels/cuda/context.h"
#include "kernels/cuda/device/threads.cuh"

// Queues a kernel. Its `name` is for errors and for timing.
namespace rectool::cuda {

template <class Start>
void launch(Context& context, const char* name, const Start& start) {
  context.queue({name}, [&](cudaStream_t stream) {
    start(stream);
    context.checker().check(cudaGetLastError(), {name, __FILE__, __LINE__});
  });
}

// body(index), a thread each.
template <class Body>
void for_each_index(Context& context, const char* name, size_t count, const Body& body) {
  if (count > 0) launch(context, name, [&](cudaStream_t stream) { start_threads(stream, count, body); });
}

template <class Body>
struct Cells {
  size_t cols;
  Body body;
  __device__ void operator()(size_t index) const { body(index / cols, index % cols); }
};

// body(row, column), a thread each. Neighbouring threads have neighbouring columns.
template <class Body>
void for_each_cell(Context& context, const char* name, size_t rows, size_t cols, const Body& body) {
  for_each_index(context, name, rows * cols, Cells<Body>{cols, body});
}

// body(index, warp), a warp each.
template <unsigned kSharedFloats = 4, class Body>
void for_each_warp(Context& context, const char* name, size_t count, const Body& body) {
  if (count > 0) launch(context, name, [&](cudaStream_t stream) { start_warps<kSharedFloats>(stream, count, body); });
}

// Sums term(index) for each index below `count`, in a fixed order.
template <class Term>
__device__ auto sum_over(const Warp& warp, size_t count, const Term& term) {
  return warp.sum([&](unsigned lane) {
    decltype(term(0)) sum = 0;
#pragma unroll 8
    for (size_t index = lane; index < count; index += kWarpLanes) sum += term(index);
    return sum;
  });
}

// Gives the largest term(index) for an index below `count`.
template <class Term>
__device__ float largest_of(const Warp& warp, size_t count, const Term& term) {
  return warp.largest([&](unsigned lane) {
    float largest = -INFINITY;
#pragma unroll 8
    for (size_t index = lane; index < count; index += kWarpLanes) largest = fmaxf(largest, term(index));
    return largest;
  });
}

__device__ inline void store(const Target& out, size_t row, size_t col, float value) {
  out.matrix(row, col) = out.accumulate ? out.matrix(row, col) + value : value;
}

template <class T>
constexpr T smaller(T a, T b) {
  return a < b ? a : b;
}

// It does not use fmaxf, which would turn NaN into 0 and hide a divergence.
__device__ inline float rectified(float x) { return x < 0 ? 0 : x; }

}  // namespace rectool::cuda
