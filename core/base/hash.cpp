#include "core/base/hash.h"

#define XXH_INLINE_ALL
#include <fmt/format.h>
#include <xxhash.h>

#include "core/base/file.h"

namespace rectool {

uint64_t hash_text(std::string_view bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

RunningHash::RunningHash()
    : state_(XXH3_createState(), [](void* state) { XXH3_freeState(static_cast<XXH3_state_t*>(state)); }) {
  if (!state_) throw std::bad_alloc();
  XXH3_64bits_reset(static_cast<XXH3_state_t*>(state_.get()));
}

void RunningHash::add(std::string_view bytes) {
  XXH3_64bits_update(static_cast<XXH3_state_t*>(state_.get()), bytes.data(), bytes.size());
  size_ += bytes.size();
}

void RunningHash::add(const File& file, uint64_t end) {
  constexpr uint64_t kHashedPieceBytes = 1 << 18;
  for (std::string piece; size_ < end; add(piece)) {
    piece.resize(std::min(kHashedPieceBytes, end - size_));
    file.read_at(size_, std::span(piece));
  }
}

std::string RunningHash::hex() const {
  return fmt::format("{:016x}", XXH3_64bits_digest(static_cast<const XXH3_state_t*>(state_.get())));
}

std::string checksum(const File& file) {
  RunningHash hash;
  hash.add(file, file.size());
  return hash.hex();
}

}  // namespace rectool
