#pragma once

#include <memory>
#include <optional>
#include <span>

#include "core/data/key_index.h"
#include "core/data/schema.h"
#include "core/params/layout.h"

namespace rectool {

// A row's first weights, which depend only on the seed, the table's name and the key.
class RowInitializer {
 public:
  RowInitializer(const TableLayout& layout, uint64_t seed)
      : segments_(layout.segments), seed_(hash_text(layout.name, seed)) {}
  void operator()(Key key, float* weights) const;

  // For a GPU to do the same: column c takes draw number c of a Random with the key's substream of the seed.
  uint64_t seed() const { return seed_; }
  std::vector<Initializer> by_column() const;

 private:
  std::vector<TableSegment> segments_;
  uint64_t seed_;
};

// The rows of one embedding table. A row is its weights followed by their optimizer state, so an update touches one
// place in memory. Rows live in fixed chunks and move only in `drop_idle`. Any number of threads may `find`, or one
// change it.
class Table {
 public:
  // Lies just before each row.
  struct Header {
    Key key;
    uint64_t step;  // the last one that touched the row
  };

  // `among` is the number of tables in the model. Where there are thousands, each starts smaller.
  Table(TableLayout layout, size_t state_size, uint64_t seed, size_t among = 1);
  // Its new rows have no values.
  static Table uninitialized(const TableLayout& layout, size_t among = 1);

  // The memory that a table takes once it has so many rows.
  static size_t bytes_for(size_t rows, size_t row_floats, size_t among);

  size_t size() const { return size_; }
  size_t width() const { return width_; }
  size_t row_floats() const { return row_floats_; }

  // Sets rows[i] to the row of keys[i], or null.
  void find(std::span<const Key> keys, std::span<float*> rows) const;
  // Replaces the nulls that `find` gave with new rows.
  void create_missing(std::span<const Key> keys, std::span<float*> rows);
  // `find`, and then `create_missing` if asked.
  void locate(std::span<const Key> keys, bool create, std::span<float*> rows);
  void prefetch(float* values) const;

  // Rows are numbered in order of creation.
  float* row(size_t number) const {
    return reinterpret_cast<float*>(chunks_[number >> chunk_bits_] +
                                    (number & ((size_t{1} << chunk_bits_) - 1)) * row_bytes_ + sizeof(Header));
  }
  static Header& header(float* row) { return reinterpret_cast<Header*>(row)[-1]; }

  // Keeps the memory.
  void clear();
  // Removes the rows that were last touched `idle` or more steps before `now`, and counts them. The others
  // move up.
  size_t drop_idle(uint64_t now, uint64_t idle);

  // Row numbers by ascending key: an order that does not depend on history.
  std::vector<uint32_t> sorted() const;

 private:
  float* find_one(Key key) const;
  float* create_row(Key key);
  void grow();

  TableLayout layout_;
  std::optional<RowInitializer> initializer_;
  size_t width_;
  size_t row_floats_;
  size_t row_bytes_;
  int chunk_bits_;

  size_t size_ = 0;
  std::vector<Pages> slabs_;  // each holds a run of chunks
  std::vector<std::byte*> chunks_;
  KeyIndex index_;
};

}  // namespace rectool
