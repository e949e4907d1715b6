#include "core/base/hash.h"

#define XXH_INLINE_ALL
#include <fmt/format.h>
#include <xxhash.h>

#include <vector>

#include "core/base/file.h"

namespace rectool {

uint64_t hash_text(std::string_view bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

std::string checksum(const File& file) {
  XXH3_state_t state{};
  XXH3_64bits_reset(&state);
  std::vector<char> piece(size_t{1} << 18);
  const uint64_t size = file.size();
  for (uint64_t offset = 0; offset < size; offset += piece.size()) {
    piece.resize(std::min<uint64_t>(piece.size(), size - offset));
    file.read_at(offset, std::span(piece));
    XXH3_64bits_update(&state, piece.data(), piece.size());
  }
  return fmt::format("{:016x}", XXH3_64bits_digest(&state));
}

}  // namespace rectool
