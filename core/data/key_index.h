#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <utility>

#include "core/base/machine.h"
#include "kernels/prefetch.h"
#include "kernels/random.h"

namespace rectool {

// Maps a key to the number of its row, with open addressing. An entry holds 32 bits of the key's hash and not the key,
// which the row has anyway; `is_row` settles the rare tie. Shards grow one at a time and by half, so the index takes 11
// to 16 bytes a key, also while it grows.
class KeyIndex {
 public:
  static constexpr uint32_t kAbsent = UINT32_MAX;
  static constexpr size_t kMeanBytesPerKey = 14;

  void prefetch(uint64_t key) const {
    const uint64_t hash = mix(key);
    const Shard& shard = shards_[hash % kShards];
    rectool::prefetch(shard.entries() + shard.home(tag_of(hash)));
  }

  template <class IsRow>
  uint32_t find(uint64_t key, const IsRow& is_row) const {
    const uint64_t hash = mix(key);
    const Shard& shard = shards_[hash % kShards];
    for (size_t at = shard.home(tag_of(hash));; at = shard.after(at)) {
      const Entry entry = shard.entries()[at];
      if (entry.row == kAbsent || (entry.tag == tag_of(hash) && is_row(entry.row))) return entry.row;
    }
  }

  // The key must be absent.
  void insert(uint64_t key, uint32_t row) {
    const uint64_t hash = mix(key);
    Shard& shard = shards_[hash % kShards];
    if (++shard.used > shard.most()) shard.grow();
    shard.place({tag_of(hash), row});
  }

 private:
  static constexpr size_t kShards = 16;
  // Below this many entries in a shard, short probes are worth more than memory.
  static constexpr size_t kSmall = 1 << 13;

  struct Entry {
    uint32_t tag = 0;
    uint32_t row = kAbsent;
  };

  struct Shard {
    Pages memory;
    size_t size;
    size_t used = 0;

    explicit Shard(size_t count) : memory(allocate_pages(count * sizeof(Entry))), size(count) {
      std::fill_n(entries(), size, Entry());
    }
    Shard() : Shard(8) {}

    Entry* entries() const { return static_cast<Entry*>(memory.get()); }
    size_t most() const { return size <= kSmall ? size / 2 : size / 4 * 3; }
    size_t home(uint32_t tag) const { return tag * size >> 32; }
    size_t after(size_t at) const { return at + 1 == size ? 0 : at + 1; }
    void place(Entry entry) const {
      size_t at = home(entry.tag);
      while (entries()[at].row != kAbsent) at = after(at);
      entries()[at] = entry;
    }
    // Entries lie in the order of their tags, so this reads and writes in order.
    void grow() {
      const Shard old = std::exchange(*this, Shard(size < kSmall ? 2 * size : size + size / 2));
      used = old.used;
      for (const Entry entry : std::span(old.entries(), old.size)) {
        if (entry.row != kAbsent) place(entry);
      }
    }
  };

  static uint32_t tag_of(uint64_t hash) { return hash >> 32; }

  std::array<Shard, kShards> shards_;
};

}  // namespace rectool
