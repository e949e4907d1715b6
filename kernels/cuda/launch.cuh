#pragma once

#include "kernels/cuda/context.h"
#include "kernels/cuda/threads.cuh"

// Queues a kernel. Its `name` is for errors.
namespace rectool::cuda {

inline void check_launch(Context& context, const char* name) {
  context.checker().note_launch(name);
  context.checker().check(cudaGetLastError(), {name, __FILE__, __LINE__});
}

// body(index), a thread each.
template <class Body>
void for_each_index(Context& context, const char* name, size_t count, const Body& body) {
  if (count == 0) return;
  start_threads(context.stream(), count, body);
  check_launch(context, name);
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
template <class Body>
void for_each_warp(Context& context, const char* name, size_t count, const Body& body) {
  if (count == 0) return;
  start_warps(context.stream(), count, body);
  check_launch(context, name);
}

__device__ inline void store(const Target& out, size_t row, size_t col, float value) {
  out.matrix(row, col) = out.accumulate ? out.matrix(row, col) + value : value;
}

// Not fmaxf, which would turn NaN into 0 and hide a divergence.
__device__ inline float rectified(float x) { return x < 0 ? 0 : x; }

}  // namespace rectool::cuda
