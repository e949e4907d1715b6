#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace rectool {

class File;

// XXH3-64. Keys and checkpoints depend on this exact function.
uint64_t hash_text(std::string_view bytes, uint64_t seed = 0);

// Gives the hash of the whole file, as `xxhsum -H3` prints it.
std::string checksum(const File& file);

}  // namespace rectool
