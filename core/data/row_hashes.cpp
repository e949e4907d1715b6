#include "core/data/row_hashes.h"

#include <bit>

#include "kernels/random.h"

namespace rectool {
namespace {

// C libraries differ in the last bit of log1p, and that should not move a row to the other side of a holdout.
constexpr int kNoisyBits = 8;

// The terms of a row are added up and then mixed, so each needs only to be far from linear in its value.
uint64_t term(uint64_t seed, uint64_t value) {
  const uint64_t product = (seed + value) * kGolden64;
  return product ^ (product >> 32);
}

}  // namespace

void hash_rows(const Schema& schema, const std::vector<std::vector<Key>>& keys_by_slot, BatchContents& batch) {
  const size_t rows = batch.rows;
  batch.row_hashes.assign(rows, 0);
  uint64_t* const hashes = batch.row_hashes.data();
  for (size_t slot = 0; slot < schema.sparse.size(); ++slot) {
    if (schema.sparse[slot].is_added) continue;
    const uint64_t seed = hash_text(schema.sparse[slot].name);
    const SlotEntries& entries = batch.sparse[slot];
    const Key* const keys = keys_by_slot[slot].data();
    if (entries.offsets.empty() && entries.values.empty()) {
      for (size_t row = 0; row < rows; ++row) hashes[row] += term(seed, keys[row]);
      continue;
    }
    for (size_t row = 0; row < rows; ++row) {
      for (size_t entry = entries.start(row); entry < entries.start(row + 1); ++entry) {
        const uint64_t weight = entries.values.empty() ? 0 : mix(std::bit_cast<uint32_t>(entries.values[entry]));
        hashes[row] += term(seed + weight, keys[entry]);
      }
    }
  }

  const size_t width = schema.dense_width();
  for (const DenseSlot& slot : schema.dense) {
    for (size_t i = 0; i < slot.dim && !slot.is_added; ++i) {
      const uint64_t seed = hash_text(slot.name, i);
      for (size_t row = 0; row < rows; ++row)
        hashes[row] += term(seed, std::bit_cast<uint32_t>(batch.dense[row * width + slot.column + i]) >> kNoisyBits);
    }
  }
  for (size_t row = 0; row < batch.times.size(); ++row) hashes[row] += mix(std::bit_cast<uint64_t>(batch.times[row]));
  for (size_t row = 0; row < rows; ++row) hashes[row] = mix(hashes[row]);
}

}  // namespace rectool
