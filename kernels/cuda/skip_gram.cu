// word2vec's fused step. A warp takes a run of windows in turn, each lane with every 32nd column. A tile's output rows
// stay in registers and its steps in shared memory; its input rows, which the next windows use too, stay in the cache.
// Warps race for rows with plain stores: atomic sums of so many stale changes would overshoot on the common words.
#include <numeric>

#include "kernels/cuda/kernels.h"
#include "kernels/cuda/launch.cuh"
#include "kernels/gpu.h"

namespace rectool::cuda {
namespace {

constexpr size_t kWindowsPerWarp = 64;
constexpr unsigned kTileInputs = SkipGram::kTileInputs;
constexpr unsigned kTileOutputs = SkipGram::kTileOutputs;
static_assert(kTileInputs * kTileOutputs <= kSharedFloats);

// Each lane has `kDepth` columns.
template <unsigned kDepth>
class Tile {
 public:
  __device__ Tile(const SkipGram& op, const Warp& warp, size_t at, size_t first_input, size_t first_output)
      : op_(op), warp_(warp), at_(at), first_input_(first_input), first_output_(first_output) {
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
  __device__ float* input(unsigned i) const { return op_.inputs[op_.context(at_, first_input_ + i)]; }
  __device__ float* output(unsigned o) const {
    return op_.outputs[op_.target(at_, first_output_ + o < op_.negatives ? first_output_ + o : op_.negatives)];
  }

  __device__ void load(const float* row, unsigned lane, float (&values)[kDepth]) const {
#pragma unroll
    for (unsigned k = 0; k < kDepth; ++k)
      values[k] = k * kWarpLanes + lane < op_.dim ? load_fresh(row + k * kWarpLanes + lane) : 0;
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
      const float sign = op_.sign(at_, first_output_ + pair % kTileOutputs);
      const float margin = sign * warp_.shared()[pair];
      const float small = expf(-fabsf(margin));
      warp_.shared()[pair] = op_.rate(at_) * sign * (margin < 0 ? 1 : small) / (1 + small);
      loss += sign * sign * (rectified(-margin) + log1pf(small));
    }
    return loss;
  }

  __device__ void move_rows(unsigned lane) {
#pragma unroll
    for (unsigned k = 0; k < kDepth; ++k) {
      const unsigned column = k * kWarpLanes + lane;
      if (column >= op_.dim) continue;
      float moves[kTileOutputs] = {};
      for (unsigned i = 0; i < inputs_; ++i) {
        float* value = input(i) + column;
        const float x = load_fresh(value);
        float moved = x;
#pragma unroll
        for (unsigned o = 0; o < kTileOutputs; ++o) {
          const float step = warp_.shared()[i * kTileOutputs + o];
          moves[o] += step * x;
          moved += step * held_[lane][o][k];
        }
        *value = moved;
      }
#pragma unroll
      for (unsigned o = 0; o < kTileOutputs; ++o) output(o)[column] = load_fresh(output(o) + column) + moves[o];
    }
  }

  const SkipGram& op_;
  const Warp& warp_;
  size_t at_;
  size_t first_input_;
  size_t first_output_;
  unsigned inputs_;
  PerLane<float[kTileOutputs][kDepth]> held_;
};

template <unsigned kDepth>
void train_windows(Context& context, const SkipGram& op, size_t runs, double* losses) {
  for_each_warp(context, "skip_gram", runs, [=] __device__(size_t run, const Warp& warp) {
    double loss = 0;
    for (size_t at = run * kWindowsPerWarp; at < op.count && at < (run + 1) * kWindowsPerWarp; ++at) {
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
  const size_t runs = ceil_div(op.count, kWindowsPerWarp);
  auto* losses = context.temporary<double>(runs);
  const size_t depth = ceil_div(op.dim, kWarpLanes);
  const auto train = depth <= 4    ? train_windows<4>
                     : depth <= 10 ? train_windows<10>
                                   : train_windows<kWidestGpuVector / kWarpLanes>;
  train(context, op, runs, losses);
  const std::vector<double> fetched = context.fetch(losses, runs);
  return std::accumulate(fetched.begin(), fetched.end(), 0.0);
}

}  // namespace rectool::cuda
