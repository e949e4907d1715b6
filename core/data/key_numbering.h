#pragma once

#include <bit>
#include <vector>

#include "core/data/schema.h"
#include "kernels/random.h"

namespace rectool {

// Numbers different keys in order of first use, with open addressing.
class KeyNumbering {
 public:
  // At most `most` keys will be collected in `keys`, which must be empty.
  void start(std::vector<Key>& keys, size_t most) {
    keys_ = &keys;
    keys.reserve(most);
    slots_.assign(std::bit_ceil(2 * most + 2), 0);
    shift_ = 64 - std::countr_zero(slots_.size());
  }

  uint32_t number(Key key) {
    for (size_t at = (key ^ key >> 32) * kGolden64 >> shift_;; at = (at + 1) & (slots_.size() - 1)) {
      if (slots_[at] == 0) {
        keys_->push_back(key);
        slots_[at] = keys_->size();
      }
      if ((*keys_)[slots_[at] - 1] == key) return slots_[at] - 1;
    }
  }

 private:
  std::vector<Key>* keys_ = nullptr;
  std::vector<uint32_t> slots_;  // a key's number plus one
  int shift_ = 0;
};

}  // namespace rectool
