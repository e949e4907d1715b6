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
  std::vector<std::pair<uint64_t, const Key*>> single_keys;  // Each is a slot's seed, and its key in every row.
  for (size_t slot = 0; slot < schema.sparse.size(); ++slot) {
    if (schema.sparse[slot].is_added || schema.sparse[slot].history_of) continue;
    const uint64_t seed = hash_text(schema.sparse[slot].name);
    const SlotEntries& entries = batch.sparse[slot];
    const Key* const keys = keys_by_slot[slot].data();
    if (entries.offsets.empty() && entries.values.empty()) {
      single_keys.emplace_back(seed, keys);
      continue;
    }
    for (size_t row = 0; row < rows; ++row) {
      for (size_t entry = entries.start(row); entry < entries.start(row + 1); ++entry) {
        const uint64_t weight = entries.values.empty() ? 0 : mix(std::bit_cast<uint32_t>(entries.values[entry]));
        hashes[row] += term(seed + weight, keys[entry]);
      }
    }
  }

  std::vector<std::pair<uint64_t, size_t>> numbers;  // Each is a seed, and a column of the dense matrix.
  for (const DenseSlot& slot : schema.dense) {
    for (size_t i = 0; i < slot.dim && !slot.is_added; ++i)
      numbers.emplace_back(hash_text(slot.name, i), slot.column + i);
  }

  // The usual values are taken a row at a time, so that their sum stays in a register.
  const size_t width = schema.dense_width();
  for (size_t row = 0; row < rows; ++row) {
    uint64_t sum = hashes[row] + (batch.times.empty() ? 0 : mix(std::bit_cast<uint64_t>(batch.times[row])));
    const float* const dense = batch.dense.data() + row * width;
    for (const auto& [seed, keys] : single_keys) sum += term(seed, keys[row]);
    for (const auto& [seed, column] : numbers) sum += term(seed, std::bit_cast<uint32_t>(dense[column]) >> kNoisyBits);
    hashes[row] = mix(sum);
  }
}

}  // namespace rectool
