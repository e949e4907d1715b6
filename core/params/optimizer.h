#pragma once

#include <algorithm>
#include <span>

#include "core/config/section.h"
#include "kernels/operations.h"

namespace rectool {

struct Optimizer {
  OptimizerKind kind = OptimizerKind::kSgd;
  double lr = 0;
  double l1 = 0;
  double l2 = 0;
  double beta1 = 0;  // also momentum's decay
  double beta2 = 0;
  double epsilon = 0;  // also FTRL's beta
  bool lazy = true;    // for tables: update only the rows of the batch

  // `step` counts from 1.
  UpdateRule rule(uint64_t step, double rate_factor, double gradient_scale) const;

  // Says whether a row keeps moving while no batch touches it. Its stored weights then lag behind its true ones.
  bool has_lazy_momentum() const { return kind == OptimizerKind::kMomentum && lazy; }
  // The result changes nothing, unless the optimizer has lazy momentum.
  MomentumCatchUp catch_up_after(uint64_t idle_steps) const;
};

// The true weights of a stored row (weights, then state) that has been idle.
inline void read_row(const float* row, MomentumCatchUp catch_up, std::span<float> weights) {
  const size_t width = weights.size();
  if (catch_up.distance != 0) {
    for (size_t i = 0; i < width; ++i) weights[i] = row[i] + catch_up.distance * row[width + i];
  } else if (width == 1) {
    weights[0] = row[0];
  } else {
    std::copy_n(row, width, weights.begin());
  }
}

// Makes the stored row true.
inline void apply_catch_up(float* row, size_t width, MomentumCatchUp catch_up) {
  for (size_t i = 0; i < width && catch_up.decay != 1; ++i) {
    row[i] += catch_up.distance * row[width + i];
    row[width + i] *= catch_up.decay;
  }
}

struct Optimizers {
  Optimizer dense;
  Optimizer sparse;
  std::optional<double> clip_norm;
};

// The defaults of training differ between these.
enum class ModelFamily { kNetwork, kLinear, kRetrieval, kTransformer };

// Reads `optimizer`, `sparse_optimizer` and `clip_norm` from the `train` section.
Optimizers read_optimizers(Section& train, ModelFamily family);

}  // namespace rectool
