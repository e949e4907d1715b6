#pragma once

#include <unordered_map>

#include "core/data/schema.h"
#include "kernels/random.h"

namespace rectool {

// The different keys of a stream in bounded memory, each with a Tally of all its occurrences. It keeps every key until
// it is full, and from then on a random half, quarter, ... (Wegman's adaptive sampling). The choice depends only on the
// key, so two samples can be compared.
template <class Tally>
class KeySample {
 public:
  explicit KeySample(size_t capacity) : capacity_(capacity) {}

  // Null if the key is not in the sample.
  Tally* add(Key key) {
    if (!covers(key)) return nullptr;
    const auto [entry, added] = tallies_.try_emplace(key);
    if (!added || tallies_.size() <= capacity_) return &entry->second;
    limit_ /= 2;
    std::erase_if(tallies_, [&](const auto& each) { return !covers(each.first); });
    return add(key);
  }

  bool covers(Key key) const { return mix(key + kGolden64) <= limit_; }
  bool is_exact() const { return limit_ == UINT64_MAX; }
  uint64_t distinct() const { return tallies_.size() * (is_exact() ? 1 : UINT64_MAX / limit_); }
  const std::unordered_map<Key, Tally>& tallies() const { return tallies_; }

  // The share of these keys that `other` has not met, if any can be judged.
  template <class Other>
  std::optional<double> share_not_in(const KeySample<Other>& other) const {
    double judged = 0;
    double absent = 0;
    for (const auto& entry : tallies_) {
      if (!other.covers(entry.first)) continue;
      ++judged;
      absent += other.tallies().contains(entry.first) ? 0 : 1;
    }
    return judged > 0 ? std::optional(absent / judged) : std::nullopt;
  }

 private:
  size_t capacity_;
  uint64_t limit_ = UINT64_MAX;
  std::unordered_map<Key, Tally> tallies_;
};

}  // namespace rectool
