#pragma once

#include <cstdint>
#include <span>

#include "kernels/random.h"

// The arguments of the operations with which a GPU finds and creates the rows of its tables. All pointers are the
// GPU's.
namespace rectool {

// It is empty if it has no row.
struct IndexSlot {
  uint64_t key = 0;
  uint64_t step = 0;  // the last one that touched the row
  float* row = nullptr;
};

// A hash table from keys to rows, with linear probing. Its owner keeps some of its slots empty.
struct RowIndex {
  IndexSlot* slots = nullptr;
  uint32_t capacity = 0;

  constexpr size_t home(uint64_t key) const { return (mix(key) >> 32) * capacity >> 32; }
  constexpr size_t after(size_t at) const { return at + 1 == capacity ? 0 : at + 1; }
};

// One table's part of a RowLookup.
struct TableLookup {
  RowIndex index;
  const uint64_t* keys = nullptr;  // all different
  size_t first = 0;                // the place of keys[0] among the keys of all tables

  // Column c of a new row takes draw number c of Random(substream(seed, key)), and its optimizer's state is zeros.
  uint64_t seed = 0;
  const Initializer* columns = nullptr;
  uint32_t width = 0;
  uint32_t floats = 0;  // of the weights and their state
  // The places of dropped rows. New rows take them from the last one back, before they take fresh memory.
  float* const* vacant = nullptr;
  size_t vacant_count = 0;
};

// Finds the row of each key, all tables back to back. Where a new row lies differs from run to run; its values do not.
struct RowLookup {
  std::span<const TableLookup> tables;  // in the host's memory
  size_t count = 0;                     // of all their keys
  bool create = false;

  // Fresh rows are cut from this memory. A row that does not fit is not created, and is still added to `used`.
  float* memory = nullptr;
  size_t capacity = 0;  // in floats
  uint64_t* used = nullptr;

  // The results. A key without a row gets nulls.
  IndexSlot** slots = nullptr;
  float** rows = nullptr;
  uint64_t* missing = nullptr;  // by table: how many keys had no row before. It must start at zero.
};

}  // namespace rectool
