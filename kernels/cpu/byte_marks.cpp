// Highway includes this file once per instruction set.
#include "kernels/cpu/byte_marks.h"

#include <bit>

#include "kernels/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/byte_marks.cpp"
#include <hwy/foreach_target.h>
// This must follow it.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace rectool::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
inline constexpr size_t kWordBytes = 64;

HWY_INLINE uint64_t marks_of(const char* bytes, char mark) {
  const hn::CappedTag<uint8_t, kWordBytes> d;
  uint64_t word = 0;
  for (size_t i = 0; i < kWordBytes; i += hn::MaxLanes(d)) {
    const auto v = hn::LoadU(d, reinterpret_cast<const uint8_t*>(bytes) + i);
    const auto low = hn::Eq(hn::Min(v, hn::Set(d, ' ')), v);
    uint64_t bits = 0;
    hn::StoreMaskBits(d, hn::Or(low, hn::Eq(v, hn::Set(d, mark))), reinterpret_cast<uint8_t*>(&bits));
    word |= bits << i;
  }
  return word;
}

// Twelve at a time whatever their number, which a loop's branch could not predict.
HWY_INLINE uint32_t* list_bits(uint64_t word, uint32_t first, uint32_t* out) {
  uint32_t* const end = out + hwy::PopCount(word);
  do {
#pragma GCC unroll 12
    for (int i = 0; i < 12; ++i, word &= word - 1) {
      *out++ = first + std::countr_zero(word);
      asm("" : "+r"(out));  // or GCC gathers the values into a vector, at twice the cost
    }
  } while (out < end);
  return end;
}

void list_marks(std::string_view text, char mark, uint32_t* out) {
  uint32_t at = 0;
  for (; at + kWordBytes <= text.size(); at += kWordBytes) out = list_bits(marks_of(text.data() + at, mark), at, out);
  char rest[kWordBytes] = {};
  const size_t count = text.copy(rest, kWordBytes, at);
  // The first byte of the padding is marked too, and ends the list.
  list_bits(marks_of(rest, mark) & ~uint64_t{0} >> (kWordBytes - 1 - count), at, out);
}

}  // namespace rectool::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rectool {

HWY_EXPORT(list_marks);

void find_marks(std::string_view text, char mark, std::vector<uint32_t>& places) {
  constexpr size_t kSlack = 13;
  if (places.size() < text.size() + kSlack) places.resize(text.size() + kSlack);
  HWY_DYNAMIC_DISPATCH(list_marks)(text, mark, places.data());
}

}  // namespace rectool
#endif
