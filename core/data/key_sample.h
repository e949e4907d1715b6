#pragma once

#include <span>
#include <vector>

#include "core/data/key_index.h"
#include "core/data/schema.h"

namespace rectool {

// The different keys of a stream in bounded memory, each with `width` tallies of all its occurrences. It keeps every
// key until it is full, and from then on a random half, quarter, ... (Wegman's adaptive sampling). The choice depends
// only on the key, so two samples can be compared.
template <class Tally = uint64_t>
class KeySample {
 public:
  explicit KeySample(size_t capacity, size_t width = 0) : capacity_(capacity), width_(width) {}

  // Gives the key's tallies, which are empty if the key is not in the sample.
  std::span<Tally> add(Key key) {
    if (!covers(key)) return {};
    size_t number = find(key);
    if (number == KeyIndex::kAbsent) {
      if (size() == capacity_) {
        thin();
        return add(key);
      }
      number = size();
      index_.insert(key, number);
      keys_.push_back(key);
      tallies_.resize(tallies_.size() + width_);
    }
    return std::span(tallies_).subspan(number * width_, width_);
  }

  // Adds the keys that it covers, and calls take(i, tallies) for each. Their cache misses overlap.
  template <class Take>
  void add_all(std::span<const Key> keys, const Take& take) {
    std::vector<uint32_t> covered(keys.size());
    size_t count = 0;
    for (uint32_t i = 0; i < keys.size(); ++i) {
      covered[count] = i;
      count += covers(keys[i]) ? 1 : 0;
    }
    covered.resize(count);
    for (const uint32_t i : covered) index_.prefetch(keys[i]);
    for (const uint32_t i : covered) {
      const uint32_t likely = index_.find(keys[i], [](uint32_t) { return true; });
      if (likely == KeyIndex::kAbsent) continue;
      prefetch(&keys_[likely]);
      prefetch(tallies_.data() + likely * width_);
    }
    for (const uint32_t i : covered) take(i, add(keys[i]));
  }

  bool covers(Key key) const { return mix(key + kGolden64) <= limit_; }
  bool contains(Key key) const { return find(key) != KeyIndex::kAbsent; }
  bool is_exact() const { return limit_ == UINT64_MAX; }
  size_t size() const { return keys_.size(); }
  uint64_t distinct() const { return size() * (is_exact() ? 1 : UINT64_MAX / limit_); }
  const std::vector<Key>& keys() const { return keys_; }
  const Tally& tally(size_t number, size_t index = 0) const { return tallies_[number * width_ + index]; }

  // The share of these keys that `other` has not met, if any can be judged.
  std::optional<double> share_not_in(const KeySample& other) const {
    double judged = 0;
    double absent = 0;
    for (const Key key : keys_) {
      if (!other.covers(key)) continue;
      ++judged;
      absent += other.contains(key) ? 0 : 1;
    }
    return judged > 0 ? std::optional(absent / judged) : std::nullopt;
  }

 private:
  uint32_t find(Key key) const {
    return index_.find(key, [&](uint32_t number) { return keys_[number] == key; });
  }

  void thin() {
    KeySample half(capacity_, width_);
    half.limit_ = limit_ / 2;
    for (size_t number = 0; number < size(); ++number) {
      const std::span<Tally> kept = half.add(keys_[number]);
      std::copy_n(tallies_.data() + number * width_, kept.size(), kept.begin());
    }
    *this = std::move(half);
  }

  size_t capacity_;
  size_t width_;
  uint64_t limit_ = UINT64_MAX;
  KeyIndex index_;
  std::vector<Key> keys_;
  std::vector<Tally> tallies_;
};

}  // namespace rectool
