#include "core/synth/click_log.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <vector>

#include "core/synth/zipf.h"

namespace rectool {
namespace {

// A fixed value of variance 1 for each id and purpose.
double trait(uint64_t seed, uint64_t purpose, uint64_t id) {
  return Random(substream(substream(seed, purpose), id)).symmetric(std::numbers::sqrt3_v<float>);
}

// Criteo's shape, as PaddleRec writes it: 13 numbers and 26 slots over a million ids. The click depends on each id, on
// pairs of them, and on the numbers.
class CriteoLog final : public SyntheticLog {
 public:
  explicit CriteoLog(uint64_t seed) : seed_(seed) {}

  double draw(Random& random, std::string& features) const override {
    double logit = 0;
    for (size_t i = 0; i < kDense; ++i) {
      const double value = random.uniform();
      fmt::format_to(std::back_inserter(features), " dense_feature:{:.4f}", value);
      logit += 0.7 * trait(seed_, 0, i) * (value - 0.5);
    }
    std::array<uint64_t, kSlots> ids{};
    for (size_t slot = 0; slot < kSlots; ++slot) {
      ids[slot] = slot * kIdsPerSlot + zipf_.draw(random) * kScatter % kIdsPerSlot;
      fmt::format_to(std::back_inserter(features), " {}:{}", slot + 1, ids[slot]);
      logit += 1.2 / static_cast<double>(slot + 2) * trait(seed_, 1, ids[slot]);
    }
    for (size_t slot = 0; slot < 6; slot += 2)
      logit += 0.5 * trait(seed_, 2, ids[slot]) * trait(seed_, 2, ids[slot + 1]);
    return logit - 1.4;
  }

  std::string config() const override {
    std::string text =
        "data:\n  train: train\n  valid: valid\n  format: slot\n  label: click\n  dense:\n    dense_feature: {dim: "
        "13}\n  sparse:\n";
    for (size_t slot = 1; slot <= kSlots; ++slot) text += fmt::format("    \"{}\": {{size: {}}}\n", slot, kIds);
    return text + "model:\n  type: deepfm\n";
  }

 private:
  static constexpr size_t kDense = 13;
  static constexpr size_t kSlots = 26;
  static constexpr size_t kIds = 1'000'000;
  static constexpr size_t kIdsPerSlot = kIds / kSlots;
  static constexpr size_t kScatter = 7919;  // coprime to kIdsPerSlot, so that common ids are not neighbours

  uint64_t seed_;
  Zipf zipf_{kIdsPerSlot};
};

// 14 bags of ids. Each row is in one of three scenes, which its masks tell, and each scene weighs the ids its own way.
class TowersLog final : public SyntheticLog {
 public:
  explicit TowersLog(uint64_t seed) : seed_(seed) {}

  double draw(Random& random, std::string& features) const override {
    const uint64_t scene = random.below(3);
    double logit = 0.5 * static_cast<double>(scene) - 1.2;
    for (size_t slot = 0; slot < kSlots; ++slot) {
      for (uint64_t left = slot < 10 ? 1 : random.below(4); left > 0; --left) {
        const uint64_t id = zipf_.draw(random);
        fmt::format_to(std::back_inserter(features), " s{}:{}", slot + 1, id);
        logit += 0.35 * trait(seed_, 0, slot * kIds + id) + 0.15 * trait(seed_, 1 + scene, slot * kIds + id);
      }
    }
    for (uint64_t branch = 0; branch < 3; ++branch) {
      fmt::format_to(std::back_inserter(features), " mask_{}:{}", "abc"[branch],
                     fmt::join(std::vector(kMaskWidth, branch == scene ? 1 : 0), "|"));
    }
    return logit;
  }

  std::string config() const override {
    return R"(data:
  train: train
  valid: valid
  format: slot
  label: {click: {classes: 2}}
  sparse: [s1, s2, s3, s4, s5, s6, s7, s8, s9, s10, s11, s12, s13, s14]
  dense: {mask_a: {dim: 16}, mask_b: {dim: 16}, mask_c: {dim: 16}}
model:
  type: graph
  layers:
    towers: {type: embedding, slots: "s*", dim: 8, init_std: 0.1, bias: true, activation: relu, dropout: 0.3}
    trunk: {type: linear, input: towers, units: [256, 128, 64, 32, 16], activation: relu}
    a: {type: linear, input: trunk, units: [16, 16], activation: relu}
    b: {type: linear, input: trunk, units: [16, 16], activation: relu}
    c: {type: linear, input: trunk, units: [16, 16], activation: relu}
    a_masked: {type: multiply, input: [a, mask_a]}
    b_masked: {type: multiply, input: [b, mask_b]}
    c_masked: {type: multiply, input: [c, mask_c]}
    logits: {type: linear, input: [a_masked, b_masked, c_masked], units: 2}
    output: {type: head, input: logits}
train:
  epochs: 14
  batch_size: 512
  optimizer: {type: momentum, lr: 0.03, momentum: 0.9}
  sparse_optimizer: {lr: 0.6}  # a key is in few of a batch's rows, so its gradient is small
  schedule: linear
eval:
  metrics: [auc, logloss, precision_recall]
)";
  }

 private:
  static constexpr size_t kSlots = 14;
  static constexpr size_t kIds = 2000;
  static constexpr size_t kMaskWidth = 16;

  uint64_t seed_;
  Zipf zipf_{kIds};
};

}  // namespace

std::unique_ptr<SyntheticLog> make_synthetic_log(std::string_view shape, uint64_t seed) {
  if (shape == "towers") return std::make_unique<TowersLog>(seed);
  return std::make_unique<CriteoLog>(seed);
}

}  // namespace rectool
