#include "core/params/optimizer.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace rectool {
namespace {

constexpr std::array<Choice<Optimizer>, 5> kOptimizers{{
    {"sgd", {.kind = OptimizerKind::kSgd, .lr = 0.1}},
    {"momentum", {.kind = OptimizerKind::kMomentum, .lr = 0.05, .beta1 = 0.9}},
    {"adagrad", {.kind = OptimizerKind::kAdagrad, .lr = 0.02, .epsilon = 0.002}},
    {"adam", {.kind = OptimizerKind::kAdam, .lr = 0.001, .beta1 = 0.9, .beta2 = 0.999, .epsilon = 1e-8}},
    {"ftrl", {.kind = OptimizerKind::kFtrl, .lr = 0.1, .epsilon = 0.01}},
}};

// With no network to overfit through, larger steps cost nothing and save most of the epochs.
constexpr Optimizer kForLinearModels{.kind = OptimizerKind::kAdagrad, .lr = 0.1, .epsilon = 0.01};

constexpr Optimizer kForRetrieval{
    .kind = OptimizerKind::kAdam, .lr = 0.01, .beta1 = 0.9, .beta2 = 0.999, .epsilon = 1e-8};

constexpr double kTransformerRate = 0.005;

// Smaller would be a denormal float, and then a division by zero.
constexpr Interval kEpsilonRange{.low = 1e-30};

// What the section leaves out comes from `base` if that is of the same type.
Optimizer read_optimizer(Section options, const Optimizer& base, bool for_tables) {
  const auto is_base = [&](const Choice<Optimizer>& choice) { return choice.value.kind == base.kind; };
  const auto& type = options.choice("type", kOptimizers, std::ranges::find_if(kOptimizers, is_base)->name);
  Optimizer optimizer = is_base(type) ? base : type.value;
  const auto read = [&](std::string_view key, double& value, Interval range) {
    value = options.number(key, value, range);
  };

  read("lr", optimizer.lr, kPositive);
  switch (optimizer.kind) {
    case OptimizerKind::kSgd: break;
    case OptimizerKind::kMomentum: read("momentum", optimizer.beta1, kFraction); break;
    case OptimizerKind::kAdam:
      read("beta1", optimizer.beta1, kFraction);
      read("beta2", optimizer.beta2, kFraction);
      [[fallthrough]];
    case OptimizerKind::kAdagrad: read("epsilon", optimizer.epsilon, kEpsilonRange); break;
    case OptimizerKind::kFtrl:
      read("beta", optimizer.epsilon, kEpsilonRange);
      read("l1", optimizer.l1, kNonNegative);
      break;
  }
  read("l2", optimizer.l2, kNonNegative);
  if (for_tables) optimizer.lazy = options.flag("lazy", true);
  options.finish(type.name);
  return optimizer;
}

}  // namespace

UpdateRule Optimizer::rule(uint64_t step, double rate_factor, double gradient_scale) const {
  // From the betas as the kernels have them, so that the first step is corrected exactly.
  const auto correction = [&](double beta) {
    return static_cast<float>(1 / (1 - std::pow(double{static_cast<float>(beta)}, static_cast<double>(step))));
  };
  return {.kind = kind,
          .rate = static_cast<float>(lr * rate_factor),
          .gradient_scale = static_cast<float>(gradient_scale),
          .l1 = static_cast<float>(l1),
          .l2 = static_cast<float>(l2),
          .beta1 = static_cast<float>(beta1),
          .beta2 = static_cast<float>(beta2),
          .epsilon = static_cast<float>(epsilon),
          .correction1 = correction(beta1),
          .correction2 = correction(beta2)};
}

MomentumCatchUp Optimizer::catch_up_after(uint64_t idle_steps) const {
  return has_lazy_momentum() && idle_steps > 0 ? MomentumCatchUp::after(idle_steps, beta1) : MomentumCatchUp();
}

Optimizers read_optimizers(Section& train, ModelFamily family) {
  const Optimizer& adam = kOptimizers[*find_named(kOptimizers, "adam")].value;
  const Optimizer& adagrad = kOptimizers[*find_named(kOptimizers, "adagrad")].value;
  Optimizers optimizers;
  const bool is_network = family == ModelFamily::kNetwork;
  Optimizer usual = is_network ? adam : family == ModelFamily::kLinear ? kForLinearModels : kForRetrieval;
  if (family == ModelFamily::kTransformer) usual.lr = kTransformerRate;
  optimizers.dense = read_optimizer(train.typed_section("optimizer"), usual, false);
  const Optimizer& base = !is_network || train.has("optimizer") ? optimizers.dense : adagrad;
  optimizers.sparse = read_optimizer(train.typed_section("sparse_optimizer"), base, true);
  optimizers.clip_norm = train.number("clip_norm", kPositive);
  return optimizers;
}

}  // namespace rectool
