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
    counts_.clear();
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

  // The keys are listed by number, and are valid until the next call.
  std::span<const Key> keys() const { return std::span(keys_).first(count_); }

 private:
  static constexpr size_t kKeysPerPass = 1024;
  static constexpr size_t kSlotsPerKey = 4;

  static size_t home(Key key, size_t last_slot) { return (key ^ key >> 32) * kGolden64 >> std::countl_zero(last_slot); }

  void make_room(size_t keys) {
    if (keys_.size() < keys) keys_.resize(keys);
    if (counts_.size() >= kSlotsPerKey / 2 * keys) return;
    counts_.assign(std::bit_ceil(kSlotsPerKey * keys), 0);
    if (slot_keys_.size() < counts_.size()) slot_keys_.resize(counts_.size());
    const size_t last = counts_.size() - 1;
    for (uint32_t number = 0; number < count_; ++number) {
      size_t at = home(keys_[number], last);
      while (counts_[at] != 0) at = (at + 1) & last;
      counts_[at] = number + 1;
      slot_keys_[at] = keys_[number];
    }
  }

  // Whether a key is new cannot be predicted, so nothing branches on it. Nor does an address depend on it, which would
  // make each key's loads wait for the key before: that is why `keys_` is filled in a loop of its own.
  void number_within_room(std::span<const Key> keys, uint32_t* numbers) {
    Key* const slot_keys = slot_keys_.data();
    uint32_t* const counts = counts_.data();
    const size_t last = counts_.size() - 1;
    uint32_t count = count_;
    for (size_t i = 0; i < keys.size(); ++i) {
      const Key key = keys[i];
      size_t at = home(key, last);
      while (std::min<uint64_t>(counts[at], slot_keys[at] ^ key) != 0) at = (at + 1) & last;
      const uint32_t is_new = counts[at] == 0 ? 1 : 0;
      count += is_new;
      counts[at] += is_new * count;
      slot_keys[at] = key;
      numbers[i] = counts[at] - 1;
    }
    count_ = count;
    for (size_t i = 0; i < keys.size(); ++i) keys_[numbers[i]] = keys[i];
  }

  std::vector<Key> keys_;
  // A slot has a key, and how many different keys there were once it had come. An empty slot's count is 0.
  std::vector<Key> slot_keys_;
  std::vector<uint32_t> counts_;
  uint32_t count_ = 0;
};

}  // namespace rectool
