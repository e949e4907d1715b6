#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

// Most of a log is short numbers, so they are read eight bytes at a time, in a word (Lemire 2021).
namespace rectool {

static_assert(std::endian::native == std::endian::little);

inline constexpr uint64_t kEachByte = 0x0101010101010101;

// One to eight characters, each less '0', with the last in the highest byte and zeros before the first.
class DigitWord {
 public:
  static constexpr size_t kMaxDigits = 8;

  // Overlapping loads cover any length without reading outside the text.
  explicit DigitWord(std::string_view text) {
    const size_t size = text.size();
    const auto part = [&](auto bits, size_t at) {
      std::memcpy(&bits, text.data() + at, sizeof bits);
      return uint64_t{static_cast<decltype(bits)>(bits ^ kEachByte * '0')} << 8 * (kMaxDigits - size + at);
    };
    word_ = size >= 4 ? part(uint32_t(), 0) | part(uint32_t(), size - 4)
                      : part(uint8_t(), 0) | part(uint8_t(), size / 2) | part(uint8_t(), size - 1);
  }

  // This form is quicker, for a caller that has the eight bytes from the start of the text in a word.
  DigitWord(uint64_t bytes, size_t size) : word_((bytes ^ kEachByte * '0') << 8 * (kMaxDigits - size)) {}

  bool all_digits() const { return other_bytes() == 0; }

  // The word must be all digits.
  uint32_t value() const {
    const uint64_t pairs = (word_ * (1 + (10 << 8)) >> 8) & 0x00ff00ff00ff00ff;
    const uint64_t fours = (pairs * (1 + (100 << 16)) >> 16) & 0x0000ffff0000ffff;
    return fours * (1 + (uint64_t{10'000} << 32)) >> 32;
  }

  // Takes out a decimal point that has a digit after it, and gives the power of ten to divide by. The quotient of two
  // exact doubles is rounded correctly (Clinger 1990).
  double take_point() {
    static constexpr std::array kScales{1e7, 1e6, 1e5, 1e4, 1e3, 1e2, 1e1};
    const size_t at = std::countr_zero(other_bytes()) / 8;
    if (at >= kScales.size() || static_cast<uint8_t>(word_ >> 8 * at) != ('.' ^ '0')) return 1;
    const uint64_t before = (uint64_t{1} << 8 * at) - 1;
    word_ = (word_ & before) << 8 | (word_ & ~before << 8);
    return kScales[at];
  }

 private:
  // The result is nonzero if there is any such byte, and its lowest bit lies in the first one.
  uint64_t other_bytes() const { return ((word_ + kEachByte * (0x80 - 10)) | word_) & kEachByte * 0x80; }

  uint64_t word_;
};

}  // namespace rectool
