#include "core/model/pair_encoder.h"

#include <optional>

#include "kernels/random.h"

namespace rectool {

PairHash::PairHash(size_t first, size_t second)
    : shift(substream(substream(kGolden64, first), second)), a(substream(shift, 1) | 1), b(substream(shift, 2) | 1) {}

const KeySets& PairEncoder::encode(const Batch& batch) {
  if (bags_.empty()) return batch->keys;
  keys_ = batch->keys;
  for (size_t set = 0; set < bags_.size(); ++set) {
    list_pairs(batch, graph_.pair_sets[set], bags_[set].offsets);
    bags_[set].indices.resize(pairs_.size());
    numbering_.restart();
    numbering_.number(pairs_, bags_[set].indices);
    keys_.emplace_back(numbering_.keys().begin(), numbering_.keys().end());
  }
  return keys_;
}

void PairEncoder::list_pairs(const Batch& batch, const PairSet& set, std::vector<uint32_t>& offsets) {
  const auto pairs = set.pairs();
  std::vector<PairHash> hashes;
  hashes.reserve(pairs.size());
  for (const auto& [first, second] : pairs) hashes.emplace_back(first, second);
  std::vector<std::optional<Key>> values(set.slots.size());
  pairs_.clear();
  offsets.assign(1, 0);
  for (size_t row = 0; row < batch->rows; ++row) {
    for (size_t i = 0; i < values.size(); ++i) {
      const SlotEntries& entries = batch->sparse[set.slots[i]];
      const size_t entry = entries.start(row);
      // A key that `min_count` has refused has a factor of 0.
      const bool has_value = entry < entries.start(row + 1) && (entries.values.empty() || entries.values[entry] != 0);
      values[i] = has_value ? std::optional(batch->keys[set.tables[i]][entries.indices[entry]]) : std::nullopt;
    }
    for (size_t pair = 0; pair < pairs.size(); ++pair) {
      const auto [first, second] = pairs[pair];
      if (values[first] && values[second]) pairs_.push_back(hashes[pair](*values[first], *values[second]));
    }
    offsets.push_back(pairs_.size());
  }
}

}  // namespace rectool
