#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/base/file.h"

namespace rectool {

// Hashes the start of a file as the sum of its pieces' hashes, each seeded with its number. So workers that have read
// different parts of a file can add up what they found.
class PiecewiseHash {
 public:
  static constexpr uint64_t kPieceBytes = uint64_t{1} << 16;

  // `first` must be the start of a piece.
  static uint64_t sum_of(const File& file, uint64_t first, uint64_t end);

  PiecewiseHash() = default;
  // Stands for a whole file of that size and sum.
  PiecewiseHash(uint64_t size, uint64_t sum) : size_(size), sum_(sum) {}

  void add(std::string_view bytes);
  uint64_t size() const { return size_; }
  uint64_t sum() const;

 private:
  uint64_t size_ = 0;
  uint64_t sum_ = 0;
  std::string last_piece_;  // until it is full
};

}  // namespace rectool
