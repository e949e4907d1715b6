// word2vec's fused step. A warp takes a run of windows in turn, each lane with every 32nd column. A tile's output rows
// stay in registers and its steps in shared memory; its input rows, which the next windows use too, stay in the cache.
// Warps race for rows, and the changes that several make to one are all from the same stale value, and add up. So the
// smaller the vocabulary, the fewer warps run at once.
#include <algorithm>
#include <numeric>

#include "kernels/cuda/device/launch.cuh"
#include "kernels/cuda/kernels.h"
#include "kernels/gpu.h"

namespace rectool::cuda {
namespace {

constexpr size_t kWindowsPerWarp = 64;  // at least
constexpr size_t kWordsPerWarp = 32;    // of the vocabulary

constexpr unsigned kTileInputs = SkipGram::kTileInputs;
constexpr unsigned kTileOutputs = SkipGram::kTileOutputs;

// Each lane has `kDepth` columns.
template <unsigned kDepth>
class Tile {
 public:
  __device__ Tile(const SkipGram& op, const Warp& warp, size_t at, size_t first_input, size_t first_output)
      : op_(op), warp_(warp), at_(at), place_(op.place_of(at)), first_input_(first_input), first_output_(first_output) {
    const size_t left = op.contexts(at) - first_input;
    inputs_ = left < kTileInputs ? left : kTileInputs;
  }

  __device__ float train() {
    warp_.each([&](unsigned lane) {
#pragma unroll
      for (unsigned o = 0; o < kTileOutputs; ++o) load(output(o), lane, held_[lane][o]);
    });
    for (unsigned i = 0; i < inputs_; ++i) score(i);
    const float loss = warp_.sum([&](unsigned lane) { return take_sigmoids(lane); });
    warp_.each([&](unsigned lane) { move_rows(lane); });
    return loss;
  }

 private:
  // The columns that a lane loads before it waits for any, as far as its registers go.
  static constexpr unsigned kSlice = kDepth <= 12 ? 4 : 2;

  __device__ float* input(unsigned i) const { return op_.inputs[op_.context(at_, first_input_ + i)]; }
  __device__ float* output(unsigned o) const {
    return op_.outputs[op_.target(at_, place_, first_output_ + o < op_.negatives ? first_output_ + o : op_.negatives)];
  }

  // Every 32nd value from `column` on; zeros past the row's end.
  template <unsigned kCount>
  __device__ void load(const float* row, unsigned column, float (&values)[kCount]) const {
#pragma unroll
    for (unsigned k = 0; k < kCount; ++k, column += kWarpLanes)
      values[k] = column < op_.dim ? load_fresh(row + column) : 0;
  }

  __device__ void score(unsigned i) {
    PerLane<float[kDepth]> x;
    warp_.each([&](unsigned lane) { load(input(i), lane, x[lane]); });
#pragma unroll
    for (unsigned o = 0; o < kTileOutputs; ++o) {
      const float total = warp_.sum([&](unsigned lane) {
        float sum = 0;
#pragma unroll
        for (unsigned k = 0; k < kDepth; ++k) sum += x[lane][k] * held_[lane][o][k];
        return sum;
      });
      warp_.each([&](unsigned lane) {
        if (lane == 0) warp_.shared()[i * kTileOutputs + o] = total;
      });
    }
  }

  // Turns this lane's share of the scores into steps, and returns their loss.
  __device__ float take_sigmoids(unsigned lane) const {
    float loss = 0;
    for (unsigned pair = lane; pair < inputs_ * kTileOutputs; pair += kWarpLanes) {
      const float sign = op_.sign(at_, place_, first_output_ + pair % kTileOutputs);
      const float margin = sign * warp_.shared()[pair];
      const float small = expf(-fabsf(margin));
      warp_.shared()[pair] = op_.rate(at_) * sign * (margin < 0 ? 1 : small) / (1 + small);
      loss += sign * sign * (rectified(-margin) + log1pf(small));
    }
    return loss;
  }

  __device__ void move_rows(unsigned lane) {
#pragma unroll
    for (unsigned first = 0; first < kDepth; first += kSlice) {
      const unsigned column = first * kWarpLanes + lane;
      float moves[kTileOutputs][kSlice] = {};
      for (unsigned i = 0; i < inputs_; ++i) {
        change(input(i), column, [&](unsigned k, float x) {
          float moved = x;
#pragma unroll
          for (unsigned o = 0; o < kTileOutputs; ++o) {
            const float step = warp_.shared()[i * kTileOutputs + o];
            moves[o][k] += step * x;
            moved += step * held_[lane][o][first + k];
          }
          return moved;
        });
      }
#pragma unroll
      for (unsigned o = 0; o < kTileOutputs; ++o)
        change(output(o), column, [&](unsigned k, float y) { return y + moves[o][k]; });
    }
  }

  // Replaces a slice of the row with formula(k, value).
  template <class Formula>
  __device__ void change(float* row, unsigned column, const Formula& formula) const {
    float values[kSlice];
    load(row, column, values);
#pragma unroll
    for (unsigned k = 0; k < kSlice; ++k) {
      if (column + k * kWarpLanes < op_.dim) row[column + k * kWarpLanes] = formula(k, values[k]);
    }
  }

  const SkipGram& op_;
  const Warp& warp_;
  size_t at_;
  size_t place_;
  size_t first_input_;
  size_t first_output_;
  unsigned inputs_;
  PerLane<float[kTileOutputs][kDepth]> held_;
};

template <unsigned kDepth>
void train_windows(Context& context, const SkipGram& op, size_t runs, double* losses) {
  const size_t length = ceil_div(op.count, runs);
  for_each_warp<kTileInputs * kTileOutputs>(context, "skip_gram", runs, [=] __device__(size_t run, const Warp& warp) {
    double loss = 0;
    for (size_t at = run * length; at < op.count && at < (run + 1) * length; ++at) {
      for (size_t output = 0; output <= op.negatives; output += kTileOutputs) {
        for (size_t input = 0; input < op.contexts(at); input += kTileInputs)
          loss += Tile<kDepth>(op, warp, at, input, output).train();
      }
    }
    warp.each([&](unsigned lane) {
      if (lane == 0) losses[run] = loss;
    });
  });
}

}  // namespace

double skip_gram(Context& context, const SkipGram& op) {
  const size_t runs = std::max<size_t>(1, std::min(ceil_div(op.count, kWindowsPerWarp), op.vocabulary / kWordsPerWarp));
  auto* losses = context.temporary<double>(runs);
  const size_t depth = ceil_div(op.dim, kWarpLanes);
  const auto train = depth <= 4    ? train_windows<4>
                     : depth <= 12 ? train_windows<12>
                                   : train_windows<kWidestGpuVector / kWarpLanes>;
  train(context, op, runs, losses);
  const std::vector<double> fetched = context.fetch(losses, runs);
  return std::accumulate(fetched.begin(), fetched.end(), 0.0);
}

}  // namespace rectool::cuda
