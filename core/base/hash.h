#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace rectool {

class File;

// XXH3-64. Keys and checkpoints depend on this exact function.
uint64_t hash_text(std::string_view bytes, uint64_t seed = 0);

// Computes the same hash over bytes that arrive a piece at a time.
class RunningHash {
 public:
  RunningHash();

  void add(std::string_view bytes);
  // Adds the file's bytes from `size()` up to `end`.
  void add(const File& file, uint64_t end);
  uint64_t size() const { return size_; }
  // Gives the hash as `xxhsum -H3` prints it.
  std::string hex() const;

 private:
  std::unique_ptr<void, void (*)(void*)> state_;
  uint64_t size_ = 0;
};

// Gives the hash of the whole file.
std::string checksum(const File& file);

}  // namespace rectool
