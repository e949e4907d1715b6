#include "core/base/hash.h"

#define XXH_INLINE_ALL
#include <fmt/format.h>
#include <xxhash.h>

#include <memory>
#include "core/base/file.h"

namespace rectool {

uint64_t hash_text(std::string_view bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

std::string checksum(const File& file) {
  constexpr uint64_t kHashedPieceBytes = 1 << 18;
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state(XXH3_createState(), XXH3_freeState);
  if (!state) throw std::bad_alloc();
  XXH3_64bits_reset(state.get());
  std::string piece;
  for (uint64_t offset = 0, size = file.size(); offset < size; offset += piece.size()) {
    piece.resize(std::min(kHashedPieceBytes, size - offset));
    file.read_at(offset, std::span(piece));
    XXH3_64bits_update(state.get(), piece.data(), piece.size());
  }
  return fmt::format("{:016x}", XXH3_64bits_digest(state.get()));
}

}  // namespace rectool
