#pragma once

#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include "kernels/random.h"

namespace rectool {

// Maps a key to the number of its row, with open addressing. An entry holds 32 bits of the key's hash and not the key,
// which the row has anyway; `is_row` settles the rare tie. Shards grow one at a time, so growing never doubles the
// index's memory.
class KeyIndex {
 public:
  static constexpr uint32_t kAbsent = UINT32_MAX;

  void prefetch(uint64_t key) const {
    const uint64_t hash = mix(key);
    const Shard& shard = shards_[hash % kShards];
    __builtin_prefetch(&shard.entries[shard.home(tag_of(hash))]);
  }

  template <class IsRow>
  uint32_t find(uint64_t key, const IsRow& is_row) const {
    const uint64_t hash = mix(key);
    const Shard& shard = shards_[hash % kShards];
    for (size_t at = shard.home(tag_of(hash));; at = shard.after(at)) {
      const Entry entry = shard.entries[at];
      if (entry.row == kAbsent || (entry.tag == tag_of(hash) && is_row(entry.row))) return entry.row;
    }
  }

  // The key must be absent.
  void insert(uint64_t key, uint32_t row) {
    const uint64_t hash = mix(key);
    Shard& shard = shards_[hash % kShards];
    if (4 * ++shard.used > 3 * shard.entries.size()) {
      const std::vector<Entry> old = std::exchange(shard.entries, std::vector<Entry>(2 * shard.entries.size()));
      for (const Entry entry : old) {
        if (entry.row != kAbsent) shard.place(entry);
      }
    }
    shard.place({tag_of(hash), row});
  }

 private:
  static constexpr size_t kShards = 16;

  struct Entry {
    uint32_t tag = 0;
    uint32_t row = kAbsent;
  };

  struct Shard {
    std::vector<Entry> entries = std::vector<Entry>(4);  // a power of two
    size_t used = 0;

    size_t home(uint32_t tag) const { return tag & (entries.size() - 1); }
    size_t after(size_t at) const { return (at + 1) & (entries.size() - 1); }
    void place(Entry entry) {
      size_t at = home(entry.tag);
      while (entries[at].row != kAbsent) at = after(at);
      entries[at] = entry;
    }
  };

  static uint32_t tag_of(uint64_t hash) { return hash >> 32; }

  std::array<Shard, kShards> shards_;
};

}  // namespace rectool
