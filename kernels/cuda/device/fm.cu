// A factorization machine's sum over all pairs of a row's fields.
#include "kernels/cuda/device/launch.cuh"
#include "kernels/cuda/kernels.h"

namespace rectool::cuda {

// A warp for each row, and a lane for each place within the fields.
void fm(Context& context, size_t dim, ConstMatrix x, Matrix y) {
  for_each_warp(context, "fm", x.rows, [=] __device__(size_t r, const Warp& warp) {
    const float total = warp.sum([&](unsigned lane) {
      float pairs = 0;
      for (size_t place = lane; place < dim; place += kWarpLanes) {
        float before = 0;
#pragma unroll 8
        for (size_t c = place; c < x.cols; c += dim) {
          pairs += before * x(r, c);
          before += x(r, c);
        }
      }
      return pairs;
    });
    warp.each([&](unsigned lane) {
      if (lane == 0) y(r, 0) = total;
    });
  });
}

void fm_backward(Context& context, size_t dim, ConstMatrix x, ConstMatrix dy, Target dx) {
  const Matrix totals = context.temporary_matrix(x.rows, dim);
  for_each_cell(context, "fm_totals", x.rows, dim, [=] __device__(size_t r, size_t place) {
    float total = 0;
#pragma unroll 8
    for (size_t c = place; c < x.cols; c += dim) total += x(r, c);
    totals(r, place) = total;
  });
  for_each_cell(context, "fm_backward", x.rows, x.cols,
                [=] __device__(size_t r, size_t c) { store(dx, r, c, dy(r, 0) * (totals(r, c % dim) - x(r, c))); });
}

}  // namespace rectool::cuda
