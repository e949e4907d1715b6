#pragma once

#include <bit>
#include <span>
#include <vector>

#include "core/data/schema.h"
#include "kernels/random.h"

namespace rectool {

// Numbers different keys in order of first use, with open addressing. Whether a key is new cannot be predicted, so
// nothing branches on it: an empty slot names keys_[0], which is the key being looked for.
class KeyNumbering {
 public:
  // For at most that many keys.
  void start(size_t most) {
    keys_.resize(most + 2);
    slots_.assign(std::bit_ceil(4 * most + 2), 0);
    count_ = 0;
  }

  std::vector<uint32_t> number(std::span<const Key> keys) {
    std::vector<uint32_t> numbers(keys.size());
    const size_t last = slots_.size() - 1;
    const int shift = std::countl_zero(last);
    uint32_t count = count_;
    for (size_t i = 0; i < keys.size(); ++i) {
      const Key key = keys_[0] = keys_[count + 1] = keys[i];
      size_t at = (key ^ key >> 32) * kGolden64 >> shift;
      while (keys_[slots_[at]] != key) at = (at + 1) & last;
      const uint32_t is_new = slots_[at] == 0 ? 1 : 0;
      count += is_new;
      numbers[i] = (slots_[at] += is_new * count) - 1;
    }
    count_ = count;
    return numbers;
  }

  // By number.
  std::vector<Key> keys() const { return {keys_.begin() + 1, keys_.begin() + 1 + count_}; }

 private:
  std::vector<Key> keys_;
  std::vector<uint32_t> slots_;  // places in `keys_`
  uint32_t count_ = 0;
};

}  // namespace rectool
