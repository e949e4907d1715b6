#pragma once

#include <vector>

#include "core/data/schema.h"

namespace rectool {

// The binary form of a validated row, which the cache stores. It starts with a part of fixed width, in which every
// value has its place, so that many rows can be decoded a column at a time:
//
//   labels | weight | group | time | unmatched joins | dense values | each slot's first key | each slot's KeyCount |
//   each dense slot's absence
//
// The rest follows slot by slot, and usual rows have none: for a slot with several keys, how many more it has in 32
// bits, and those keys; and for a weighted slot, the weight of each key. Numbers are floats, and nothing is aligned.
struct PackedLayout {
  enum KeyCount : uint8_t { kNoKey, kOneKey, kSeveralKeys };

  struct Slot {
    size_t first_key = 0;  // its place
    bool is_wide = false;  // whether a key takes 64 bits, and not 32
  };

  // Places, in bytes from the start of the row. The labels are at 0.
  size_t weight = 0;
  size_t group = 0;
  size_t time = 0;
  size_t unmatched = 0;
  size_t dense = 0;
  std::vector<Slot> slots;
  size_t key_counts = 0;
  size_t missing = 0;
  size_t rest = 0;

  explicit PackedLayout(const Schema& schema)
      : weight(sizeof(float) * schema.labels.size()),
        group(weight + (schema.weight ? sizeof(float) : 0)),
        time(group + (schema.group ? sizeof(Key) : 0)),
        unmatched(time + (schema.time ? sizeof(double) : 0)),
        dense(unmatched + (schema.joins.empty() ? 0 : sizeof(uint32_t))),
        key_counts(dense + sizeof(float) * schema.dense_width()) {
    for (const SparseSlot& slot : schema.sparse) {
      slots.push_back({key_counts, slot.last_key() > UINT32_MAX || slot.sequence});
      key_counts += slots.back().is_wide ? sizeof(Key) : sizeof(uint32_t);
    }
    missing = key_counts + schema.sparse.size();
    rest = missing + schema.dense.size();
  }
};

// What comes before each record in a block of the cache. Its packed form follows, and then its text.
struct PackedRecordHead {
  uint64_t line = 0;
  uint32_t packed_bytes = 0;
  uint32_t text_bytes = 0;
};

}  // namespace rectool
