#pragma once

#include <cmath>
#include <cstdint>

// Counter-based random numbers: a draw depends on what it is for (seed, step, key), never on what was drawn before.
// The standard distributions are avoided because their results differ between standard libraries.
namespace rectool {

inline constexpr uint64_t kGolden64 = 0x9e3779b97f4a7c15;

// The finalizer of SplitMix64 (Steele, Lea and Flood 2014): a bijection that spreads every input bit.
constexpr uint64_t mix(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

// The seed of an independent stream within `seed`.
constexpr uint64_t substream(uint64_t seed, uint64_t index) { return mix(mix(seed + kGolden64) ^ index); }

constexpr double unit_interval(uint64_t bits) { return static_cast<double>(bits >> 11) * 0x1p-53; }

class Random {
 public:
  explicit constexpr Random(uint64_t seed) : counter_(mix(seed)) {}

  constexpr uint64_t next() { return mix(counter_ += kGolden64); }
  constexpr void skip(uint64_t draws) { counter_ += draws * kGolden64; }
  constexpr double uniform() { return unit_interval(next()); }
  constexpr float symmetric(float bound) { return bound * static_cast<float>(2 * uniform() - 1); }
  constexpr uint64_t below(uint64_t bound) { return static_cast<uint64_t>((__uint128_t{next()} * bound) >> 64); }

 private:
  uint64_t counter_;
};

// A parameter's first value: uniform in center +- bound.
struct Initializer {
  float center = 0;
  float bound = 0;

  constexpr float draw(Random& random) const { return center + random.symmetric(bound); }
};

// Dropout draws once per element, so it uses a 32-bit mixer that vectorizes (the finalizer of MurmurHash3).
inline constexpr uint32_t kGolden32 = 0x9e3779b9;
inline constexpr uint32_t kMix32First = 0x85ebca6b;
inline constexpr uint32_t kMix32Second = 0xc2b2ae35;
inline constexpr float kDropoutRange = 0x1p24F;

constexpr uint32_t dropout_row_seed(uint64_t seed, uint32_t position) {
  return static_cast<uint32_t>(substream(seed, position));
}

// Uniform in [0, kDropoutRange).
constexpr uint32_t dropout_draw(uint32_t row_seed, uint32_t column) {
  uint32_t x = row_seed + column * kGolden32;
  x = (x ^ (x >> 16)) * kMix32First;
  x = (x ^ (x >> 13)) * kMix32Second;
  return x >> 8;
}

}  // namespace rectool
