#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace rectool {

using Path = std::filesystem::path;

// Identifies a file and its version, however its path is written. Every guard against overwriting compares these.
struct FileIdentity {
  uint64_t device = 0;
  uint64_t inode = 0;
  bool is_regular = false;
  uint64_t bytes = 0;
  // Both are in nanoseconds. A tool can set the first back; the second moves on a rename or a chmod too.
  uint64_t modified = 0;
  uint64_t changed = 0;

  bool is_same_file(const FileIdentity& other) const { return device == other.device && inode == other.inode; }
  bool is_same_version(const FileIdentity& other) const {
    return is_same_file(other) && bytes == other.bytes && modified == other.modified;
  }
};

// It follows links, and gives nothing if there is no such file, or it cannot be reached.
std::optional<FileIdentity> identity_of(const Path& path);
std::optional<FileIdentity> identity_of(int descriptor);

// Returns false if either file does not exist.
bool is_same_file(const Path& a, const Path& b);
// Says whether `path` is the directory or lies anywhere below it.
bool is_within(const Path& path, const Path& directory);

// Absolute, and through any links. The file need not exist.
inline Path real_path(const Path& path) { return std::filesystem::weakly_canonical(std::filesystem::absolute(path)); }

}  // namespace rectool
