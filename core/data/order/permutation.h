#pragma once

#include <numeric>

#include "core/data/schema.h"
#include "kernels/random.h"

namespace rectool {

// Says which row each of some rows takes the values of some slots from. By default every row keeps its own.
class SlotPermutation {
 public:
  SlotPermutation() = default;
  SlotPermutation(const Schema& schema, const Names& slots, size_t rows, uint64_t seed) : donors_(rows) {
    for (const SparseSlot& slot : schema.sparse) sparse_.push_back(std::ranges::count(slots, slot.name) > 0);
    for (const DenseSlot& slot : schema.dense)
      dense_.insert(dense_.end(), slot.dim, std::ranges::count(slots, slot.name) > 0);
    std::iota(donors_.begin(), donors_.end(), 0);
    Random random(seed);
    for (size_t left = rows; left > 1; --left) std::swap(donors_[left - 1], donors_[random.below(left)]);
  }

  uint32_t row_for_slot(size_t slot, uint32_t row) const {
    return !sparse_.empty() && sparse_[slot] ? donors_[row] : row;
  }
  // The column is one of the dense matrix.
  uint32_t row_for_number(size_t column, uint32_t row) const {
    return !dense_.empty() && dense_[column] ? donors_[row] : row;
  }

 private:
  std::vector<bool> sparse_;
  std::vector<bool> dense_;
  std::vector<uint32_t> donors_;
};

}  // namespace rectool
