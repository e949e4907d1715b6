#pragma once

#include "core/data/schema.h"
#include "kernels/random.h"

namespace rectool {

// Divides all keys into `count` ranges of a hash, for that many servers or parts of a checkpoint. The key is mixed so
// that small ids spread evenly; and not as a table's index mixes it, or the keys of one range would crowd there.
inline size_t range_of(Key key, size_t count) { return (__uint128_t{mix(key ^ kGolden64)} * count) >> 64; }

// One of those ranges.
struct KeyRange {
  size_t index = 0;
  size_t count = 1;

  bool contains(Key key) const { return range_of(key, count) == index; }
  // A hash that is just past the border of one division is just past it in every other, so this misses no key.
  bool overlaps(KeyRange other) const {
    return index * other.count < (other.index + 1) * count && other.index * count < (index + 1) * other.count;
  }
};

}  // namespace rectool
