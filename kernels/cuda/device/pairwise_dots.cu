// DLRM's interaction. A row is a small matrix X of its fields. The dots are the upper half of XX', and the gradient is
// SX, where S is the symmetric matrix of the dots' gradients. Both are taken in blocks of 32 fields, a warp for each,
// in plain floats: they are bound by memory, which each kernel passes over once.
#include "kernels/cuda/device/launch.cuh"
#include "kernels/cuda/device/packs.cuh"
#include "kernels/cuda/kernels.h"

namespace rectool::cuda {
namespace {

constexpr unsigned kBlockFields = kWarpLanes;
// A tile is 32 rows of 32 floats in shared memory. The padding puts eight neighbouring rows in different banks.
constexpr unsigned kTileStride = kWarpLanes + 4;
constexpr unsigned kTileFloats = kBlockFields * kTileStride;

// The fields of one row.
struct Fields {
  const float* values;
  unsigned count;
  unsigned dim;

  // One pack of each field of a block, with zeros past the last field or place.
  template <unsigned kPack>
  __device__ void load_block(unsigned first_field, unsigned place, Pack<kPack> (&packs)[kBlockFields]) const {
    const unsigned present = place < dim ? count - first_field : 0;
    const float* at = values + first_field * dim + place;
#pragma unroll
    for (unsigned i = 0; i < kBlockFields; ++i, at += dim)
      packs[i] = i < present ? Pack<kPack>::load(at) : Pack<kPack>{};
  }
};

// The dots between two blocks of fields. A lane has every eighth field of the one and every fourth of the other.
class BlockDots {
 public:
  __device__ BlockDots(const Fields& fields, const Warp& warp, unsigned first_left, unsigned first_right)
      : fields_(fields), warp_(warp), first_left_(first_left), first_right_(first_right) {}

  __device__ void write(float* dots) {
    float* const left = warp_.shared();
    float* const right = first_left_ == first_right_ ? left : left + kTileFloats;
    for (unsigned place = 0; place < fields_.dim; place += kWarpLanes) {
      fill(left, first_left_, place);
      if (right != left) fill(right, first_right_, place);
      warp_.each([&](unsigned lane) { multiply(lane, left, right, smaller(kWarpLanes, fields_.dim - place)); });
    }
    warp_.each([&](unsigned lane) {
#pragma unroll
      for (unsigned u = 0; u < kLefts; ++u) {
#pragma unroll
        for (unsigned v = 0; v < kRights; ++v) {
          const unsigned i = first_left_ + left_field(lane, u);
          const unsigned j = first_right_ + right_field(lane, v);
          if (i < j && j < fields_.count) dots[pair_index(i, j, fields_.count)] = sums_[lane][u][v];
        }
      }
    });
  }

 private:
  static constexpr unsigned kLefts = 4;
  static constexpr unsigned kRights = 8;
  __device__ static unsigned left_field(unsigned lane, unsigned u) { return lane / kLefts + kRights * u; }
  __device__ static unsigned right_field(unsigned lane, unsigned v) { return lane % kLefts + kLefts * v; }

  // All loads come before the first store, so that they wait for memory together.
  __device__ void fill(float* tile, unsigned first_field, unsigned place) const {
    warp_.each([&](unsigned lane) {
      Pack<1> column[kBlockFields];
      fields_.load_block(first_field, place + lane, column);
#pragma unroll
      for (unsigned i = 0; i < kBlockFields; ++i) tile[i * kTileStride + lane] = column[i][0];
    });
  }

  __device__ void multiply(unsigned lane, const float* left, const float* right, unsigned places) {
#pragma unroll 1
    for (unsigned place = 0; place < places; place += 4) {
      Pack<4> lefts[kLefts];
#pragma unroll
      for (unsigned u = 0; u < kLefts; ++u) lefts[u] = Pack<4>::load(left + left_field(lane, u) * kTileStride + place);
#pragma unroll
      for (unsigned v = 0; v < kRights; ++v) {
        const Pack<4> other = Pack<4>::load(right + right_field(lane, v) * kTileStride + place);
#pragma unroll
        for (unsigned u = 0; u < kLefts; ++u) {
#pragma unroll
          for (unsigned k = 0; k < 4; ++k) sums_[lane][u][v] += lefts[u][k] * other[k];
        }
      }
    }
  }

  const Fields& fields_;
  const Warp& warp_;
  unsigned first_left_;
  unsigned first_right_;
  PerLane<float[kLefts][kRights]> sums_{};
};

// One block of S, with zeros on its diagonal and past the last field.
__device__ void fill_gradients(const Warp& warp, const float* dots, unsigned fields, unsigned first_row,
                               unsigned first_column) {
  warp.each([&](unsigned lane) {
    const unsigned j = first_column + lane;
    float column[kBlockFields];
#pragma unroll
    for (unsigned row = 0; row < kBlockFields; ++row) {
      const unsigned i = first_row + row;
      column[row] =
          i == j || i >= fields || j >= fields ? 0 : dots[i < j ? pair_index(i, j, fields) : pair_index(j, i, fields)];
    }
#pragma unroll
    for (unsigned row = 0; row < kBlockFields; ++row) warp.shared()[row * kTileStride + lane] = column[row];
  });
}

// Multiplies that block by one pack of each of its fields, which stay in registers. `out` has the block's rows.
template <unsigned kPack>
__device__ void pass_gradients(const float* tile, const Fields& fields, unsigned first_field, unsigned place,
                               const Target& out) {
  Pack<kPack> held[kBlockFields];
  fields.load_block(first_field, place, held);
  for (unsigned i = 0; i < out.matrix.rows; ++i) {
    Pack<kPack> sum{};
#pragma unroll
    for (unsigned j = 0; j < kBlockFields; j += 4) {
      const Pack<4> factors = Pack<4>::load(tile + i * kTileStride + j);
#pragma unroll
      for (unsigned k = 0; k < 4; ++k) sum.add(factors[k], held[j + k]);
    }
    out.accumulate ? sum.add_to(&out.matrix(i, place)) : sum.store(&out.matrix(i, place));
  }
}

template <unsigned kPack>
void dots_backward(Context& context, unsigned dim, ConstMatrix x, ConstMatrix dy, Target dx) {
  const auto count = static_cast<unsigned>(x.cols / dim);
  const size_t blocks = ceil_div(count, kBlockFields);
  for_each_warp<kTileFloats>(
      context, "pairwise_dots_backward", x.rows * blocks, [=] __device__(size_t index, const Warp& warp) {
        const size_t r = index / blocks;
        const Fields fields{x.row(r), count, dim};
        const auto first_row = static_cast<unsigned>(index % blocks) * kBlockFields;
        const Matrix out =
            packed(dx.matrix.row(r) + size_t{first_row} * dim, smaller(kBlockFields, count - first_row), dim);
        for (unsigned first = 0; first < count; first += kBlockFields) {
          fill_gradients(warp, dy.row(r), count, first_row, first);
          warp.each([&](unsigned lane) {
            for (unsigned place = lane * kPack; place < dim; place += kWarpLanes * kPack)
              pass_gradients<kPack>(warp.shared(), fields, first, place, {out, dx.accumulate || first > 0});
          });
        }
      });
}

}  // namespace

void pairwise_dots(Context& context, size_t dim, ConstMatrix x, Matrix y) {
  const auto count = static_cast<unsigned>(x.cols / dim);
  const size_t blocks = ceil_div(count, kBlockFields);
  for_each_warp<2 * kTileFloats>(
      context, "pairwise_dots", x.rows * blocks, [=] __device__(size_t index, const Warp& warp) {
        const size_t r = index / blocks;
        const Fields fields{x.row(r), count, static_cast<unsigned>(dim)};
        const auto first_left = static_cast<unsigned>(index % blocks) * kBlockFields;
        for (unsigned first_right = first_left; first_right < count; first_right += kBlockFields)
          BlockDots(fields, warp, first_left, first_right).write(y.row(r));
      });
}

// Full packs would leave most lanes of a narrow field idle.
void pairwise_dots_backward(Context& context, size_t dim, ConstMatrix x, ConstMatrix dy, Target dx) {
  const bool wide = dim > 2 * kWarpLanes && fits_packs(x.columns(0, dim)) && fits_packs(dx.matrix.columns(0, dim));
  (wide ? dots_backward<kFullPack<float>> : dots_backward<1>)(context, static_cast<unsigned>(dim), x, dy, dx);
}

}  // namespace rectool::cuda
