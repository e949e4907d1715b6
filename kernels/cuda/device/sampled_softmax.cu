// A warp for each user, whose lanes take the items in turn.
#include "kernels/cuda/device/launch.cuh"
#include "kernels/cuda/kernels.h"

namespace rectool::cuda {

void sampled_softmax(Context& context, const SampledSoftmax& op) {
  for_each_warp(context, "sampled_softmax", op.users.rows, [=] __device__(size_t r, const Warp& warp) {
    const size_t first = op.own.offsets[r];
    const size_t owned = op.own.offsets[r + 1] - first;
    const size_t count = owned + op.negative_scores.cols;
    const auto score = [&](size_t i) -> float& {
      return i < owned ? op.own_scores[first + i] : op.negative_scores(r, i - owned);
    };
    const auto target = [&](size_t i) { return i < owned ? op.target_weights[first + i] : 0.0F; };

    warp.each([&](unsigned lane) {
      for (size_t i = op.masked.offsets[r] + lane; i < op.masked.offsets[r + 1]; i += kWarpLanes)
        op.negative_scores(r, op.masked.values[i]) = -INFINITY;
      for (size_t i = lane; i < owned; i += kWarpLanes) {
        const float* const item = op.items.row(op.own.values[first + i]);
        float product = 0;
        for (size_t c = 0; c < op.users.cols; ++c) product += op.users(r, c) * item[c];
        score(i) += product;
      }
    });

    const float top = largest_of(warp, count, score);
    const float total = sum_over(warp, count, [&](size_t i) { return expf(score(i) - top); });
    const float weight = sum_over(warp, owned, target);
    const float target_scores = sum_over(warp, owned, [&](size_t i) { return target(i) * score(i); });
    warp.each([&](unsigned lane) {
      for (size_t i = lane; i < count; i += kWarpLanes) score(i) = weight / total * expf(score(i) - top) - target(i);
      if (lane == 0) op.losses[r] = weight * (top + logf(total)) - target_scores;
    });
  });
}

}  // namespace rectool::cuda
