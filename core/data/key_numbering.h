#pragma once

#include <algorithm>
#include <bit>
#include <span>
#include <vector>

#include "core/data/schema.h"
#include "kernels/random.h"

namespace rectool {

// Numbers different keys in order of first use, with open addressing. The table grows with the different keys, which in
// a large batch are a small share of all, and so it stays in the cache.
class KeyNumbering {
 public:
  // Forgets the keys, and keeps the memory.
  void restart() {
    slots_.clear();
    count_ = 0;
  }

  // Sets numbers[i] to the number of keys[i].
  void number(std::span<const Key> keys, std::span<uint32_t> numbers) {
    for (size_t first = 0; first < keys.size(); first += kKeysPerPass) {
      const std::span<const Key> some = keys.subspan(first, std::min(kKeysPerPass, keys.size() - first));
      make_room(count_ + some.size());
      number_within_room(some, &numbers[first]);
    }
  }

  // By number. Valid until the next call.
  std::span<const Key> keys() const { return std::span(keys_).subspan(1, count_); }

 private:
  static constexpr size_t kKeysPerPass = 1024;
  static constexpr size_t kSlotsPerKey = 8;

  static size_t home(Key key, size_t last_slot) { return (key ^ key >> 32) * kGolden64 >> std::countl_zero(last_slot); }

  void make_room(size_t keys) {
    if (keys_.size() < keys + 2) keys_.resize(keys + 2);
    if (slots_.size() >= kSlotsPerKey / 2 * keys) return;
    slots_.assign(std::bit_ceil(kSlotsPerKey * keys), 0);
    const size_t last = slots_.size() - 1;
    for (uint32_t place = 1; place <= count_; ++place) {
      size_t at = home(keys_[place], last);
      while (slots_[at] != 0) at = (at + 1) & last;
      slots_[at] = place;
    }
  }

  // Whether a key is new cannot be predicted, so nothing branches on it: an empty slot names keys_[0], which is set to
  // the key being looked for, and every key is written where the next new one belongs.
  void number_within_room(std::span<const Key> keys, uint32_t* numbers) {
    Key* const known = keys_.data();
    uint32_t* const slots = slots_.data();
    const size_t last = slots_.size() - 1;
    uint32_t count = count_;
    for (const Key key : keys) {
      known[0] = key;
      known[count + 1] = key;
      size_t at = home(key, last);
      while (known[slots[at]] != key) at = (at + 1) & last;
      const uint32_t is_new = slots[at] == 0 ? 1 : 0;
      count += is_new;
      const uint32_t place = slots[at] + is_new * count;
      slots[at] = place;
      *numbers++ = place - 1;
    }
    count_ = count;
  }

  std::vector<Key> keys_{0};
  std::vector<uint32_t> slots_;  // places in `keys_`
  uint32_t count_ = 0;
};

}  // namespace rectool
