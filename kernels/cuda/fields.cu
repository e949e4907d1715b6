// Interactions between the fields of a row.
#include "kernels/cuda/kernels.h"
#include "kernels/cuda/launch.cuh"

namespace rectool::cuda {

// A warp for each row, and a lane for each place within the fields.
void fm(Context& context, size_t dim, ConstMatrix x, Matrix y) {
  for_each_warp(context, "fm", x.rows, [=] __device__(size_t r, const Warp& warp) {
    const float total = warp.sum([&](unsigned lane) {
      float pairs = 0;
      for (size_t place = lane; place < dim; place += kWarpLanes) {
        float before = 0;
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
  for_each_cell(context, "fm_backward", x.rows, dim, [=] __device__(size_t r, size_t place) {
    float all = 0;
    for (size_t c = place; c < x.cols; c += dim) all += x(r, c);
    for (size_t c = place; c < x.cols; c += dim) store(dx, r, c, dy(r, 0) * (all - x(r, c)));
  });
}

void list_pairs(Context& context, size_t fields, ConstMatrix squares, Matrix pairs) {
  for_each_cell(context, "list_pairs", squares.rows, squares.cols, [=] __device__(size_t r, size_t c) {
    if (c / fields < c % fields) pairs(r, pair_index(c / fields, c % fields, fields)) = squares(r, c);
  });
}

void mirror_pairs(Context& context, size_t fields, ConstMatrix pairs, Matrix squares) {
  for_each_cell(context, "mirror_pairs", squares.rows, squares.cols, [=] __device__(size_t r, size_t c) {
    const size_t i = c / fields;
    const size_t j = c % fields;
    squares(r, c) = i == j ? 0 : pairs(r, i < j ? pair_index(i, j, fields) : pair_index(j, i, fields));
  });
}

}  // namespace rectool::cuda
