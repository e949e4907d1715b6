#pragma once

#include <span>
#include <vector>

#include "core/data/batch.h"
#include "core/data/key_numbering.h"
#include "core/model/graph.h"

namespace rectool {

// The key of two slots' values together is first * a + second * b + shift, modulo 2^64. That is weak as a hash, but
// with large odd factors it keeps pairs apart, and ONNX can compute it.
struct PairHash {
  // It takes the places of the two slots in their set.
  PairHash(size_t first, size_t second);
  Key operator()(Key first, Key second) const { return first * a + second * b + shift; }

  uint64_t shift;
  uint64_t a;
  uint64_t b;
};

// Makes the bags of a graph's `pair_sets`. The data knows nothing of them, so every source of rows has them alike.
class PairEncoder {
 public:
  explicit PairEncoder(const Graph& graph) : graph_(graph), bags_(graph.pair_sets.size()) {}

  // Gives the batch's keys, followed by those of its pairs. They and `bags` are valid until the next call.
  const KeySets& encode(const Batch& batch);
  std::span<const SlotEntries> bags() const { return bags_; }

 private:
  void list_pairs(const Batch& batch, const PairSet& set, std::vector<uint32_t>& offsets);

  const Graph& graph_;
  std::vector<SlotEntries> bags_;
  KeySets keys_;
  std::vector<Key> pairs_;
  KeyNumbering numbering_;
};

}  // namespace rectool
