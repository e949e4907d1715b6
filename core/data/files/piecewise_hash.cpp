#include "core/data/files/piecewise_hash.h"

#include <algorithm>

#include "core/base/hash.h"

namespace rectool {

uint64_t PiecewiseHash::sum_of(const File& file, uint64_t first, uint64_t end) {
  uint64_t sum = 0;
  std::string piece;
  for (uint64_t offset = first; offset < end; offset += kPieceBytes) {
    piece.resize(std::min(kPieceBytes, end - offset));
    file.read_at(offset, std::span(piece));
    sum += hash_text(piece, offset / kPieceBytes);
  }
  return sum;
}

void PiecewiseHash::add(std::string_view bytes) {
  while (!bytes.empty()) {
    std::string_view piece = bytes.substr(0, kPieceBytes - last_piece_.size());
    bytes.remove_prefix(piece.size());
    size_ += piece.size();
    if (piece.size() < kPieceBytes) piece = last_piece_.append(piece);
    if (piece.size() < kPieceBytes) return;
    sum_ += hash_text(piece, size_ / kPieceBytes - 1);
    last_piece_.clear();
  }
}

uint64_t PiecewiseHash::sum() const {
  return sum_ + (last_piece_.empty() ? 0 : hash_text(last_piece_, size_ / kPieceBytes));
}

}  // namespace rectool
