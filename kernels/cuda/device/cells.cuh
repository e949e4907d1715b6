#pragma once

#include "kernels/cuda/device/launch.cuh"
#include "kernels/cuda/device/packs.cuh"

// Kernels that make each cell of a matrix from the same cell of one or two others.
namespace rectool::cuda {

// A matrix of one row or column is repeated, and one without data is all ones.
template <unsigned kPack>
__device__ Pack<kPack> load_repeating(const ConstMatrix& x, size_t r, size_t c) {
  const float* const row = x.data == nullptr ? nullptr : x.row(x.rows == 1 ? 0 : r);
  if (row != nullptr && x.cols > 1) return Pack<kPack>::load(row + c);
  Pack<kPack> same;
#pragma unroll
  for (float& value : same.values) value = row != nullptr ? *row : 1;
  return same;
}

template <unsigned kPack, class Formula>
struct MappedCells {
  ConstMatrix a;
  ConstMatrix b;
  Target out;
  Formula formula;

  __device__ void operator()(size_t r, size_t pack) const {
    const size_t c = pack * kPack;
    const Pack<kPack> from_a = load_repeating<kPack>(a, r, c);
    const Pack<kPack> from_b = load_repeating<kPack>(b, r, c);
    Pack<kPack> result = out.accumulate ? Pack<kPack>::load(&out.matrix(r, c)) : Pack<kPack>{};
#pragma unroll
    for (unsigned i = 0; i < kPack; ++i) {
      const float value = formula(from_a[i], from_b[i], r, c + i);
      result[i] = out.accumulate ? result[i] + value : value;
    }
    result.store(&out.matrix(r, c));
  }
};

// Each cell gets formula(a's value, b's value, row, column).
template <class Formula>
void map_cells(Context& context, const char* name, ConstMatrix a, ConstMatrix b, Target out, const Formula& formula) {
  constexpr unsigned kPack = kFullPack<float>;
  const auto fits = [](ConstMatrix x) { return x.data == nullptr || x.cols == 1 || fits_packs(x); };
  const Matrix y = out.matrix;
  if (fits(a) && fits(b) && fits_packs(y))
    return for_each_cell(context, name, y.rows, y.cols / kPack, MappedCells<kPack, Formula>{a, b, out, formula});
  for_each_cell(context, name, y.rows, y.cols, MappedCells<1, Formula>{a, b, out, formula});
}

}  // namespace rectool::cuda
