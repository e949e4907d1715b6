// Moving, summing and normalizing the entries of sequences.
#include "kernels/cuda/device/launch.cuh"
#include "kernels/cuda/kernels.h"

namespace rectool::cuda {

void gather(Context& context, const uint32_t* indices, ConstMatrix x, Target y) {
  for_each_cell(context, "gather", y.matrix.rows, x.cols,
                [=] __device__(size_t r, size_t c) { store(y, r, c, indices[r] == kNoRow ? 0 : x(indices[r], c)); });
}

void sum_segments(Context& context, const Segments& segments, ConstMatrix x, Target y) {
  for_each_cell(context, "sum_segments", segments.count, x.cols, [=] __device__(size_t r, size_t c) {
    float sum = 0;
    for (size_t entry = segments.offsets[r]; entry < segments.offsets[r + 1]; ++entry) sum += x(entry, c);
    store(y, r, c, sum);
  });
}

void segment_softmax(Context& context, const Segments& segments, const float* x, float* y) {
  for_each_warp(context, "segment_softmax", segments.count, [=] __device__(size_t r, const Warp& warp) {
    const size_t first = segments.offsets[r];
    const size_t count = segments.offsets[r + 1] - first;
    const float top = largest_of(warp, count, [&](size_t i) { return x[first + i]; });
    const float total = sum_over(warp, count, [&](size_t i) { return expf(x[first + i] - top); });
    warp.each([&](unsigned lane) {
      for (size_t i = lane; i < count; i += kWarpLanes) y[first + i] = expf(x[first + i] - top) / total;
    });
  });
}

}  // namespace rectool::cuda
