#pragma once

#include <bit>
#include <cstdint>

namespace rectool {

// The upper half of a float: the same range, with 8 bits of precision.
class Bf16 {
 public:
  Bf16() = default;
  // Rounds to the nearest, and a tie to the even one. NaN stays NaN.
  constexpr explicit Bf16(float value) : bits_(rounded(std::bit_cast<uint32_t>(value))) {}
  constexpr explicit operator float() const { return std::bit_cast<float>(uint32_t{bits_} << 16); }

 private:
  static constexpr uint16_t rounded(uint32_t bits) {
    const bool is_nan = (bits & 0x7fffffff) > 0x7f800000;
    return static_cast<uint16_t>(is_nan ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
  }

  uint16_t bits_;
};

}  // namespace rectool
