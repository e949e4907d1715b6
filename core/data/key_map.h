#pragma once

#include <deque>

#include "core/data/key_index.h"
#include "core/data/schema.h"

namespace rectool {

// A map from keys that only grows, and lists its entries in order of insertion. It takes about 14 bytes per key beyond
// the entry. Any number of threads may read it, or one may change it.
template <class Value>
class KeyMap {
 public:
  struct Entry {
    Key key;
    Value value;
  };

  const std::deque<Entry>& entries() const { return entries_; }
  size_t size() const { return entries_.size(); }
  bool contains(Key key) const { return number_of(key) != KeyIndex::kAbsent; }

  // Returns null for an absent key.
  const Value* find(Key key) const {
    const uint32_t number = number_of(key);
    return number == KeyIndex::kAbsent ? nullptr : &entries_[number].value;
  }
  // A new key gets the default value.
  Value& operator[](Key key) {
    if (const uint32_t number = number_of(key); number != KeyIndex::kAbsent) return entries_[number].value;
    index_.insert(key, entries_.size());
    return entries_.emplace_back(Entry{key, Value()}).value;
  }

  // Calling this for several keys before using them lets their cache misses overlap.
  void prefetch(std::span<const Key> keys) const {
    for (const Key key : keys) index_.prefetch(key);
  }

 private:
  uint32_t number_of(Key key) const {
    return index_.find(key, [&](uint32_t number) { return entries_[number].key == key; });
  }

  KeyIndex index_;
  std::deque<Entry> entries_;
};

}  // namespace rectool
