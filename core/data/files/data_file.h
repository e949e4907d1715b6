#pragma once

#include <memory>
#include <vector>

#include "core/base/file.h"

namespace rectool {

// What a checkpoint keeps of a file, to know it again wherever it has moved.
struct FileDigest {
  std::string name;
  uint64_t bytes = 0;
  std::string sample;  // the hash of the whole file up to 1 MiB, else of 16 evenly spaced pieces
  // For a larger file, these say how much of it had been read, and give the hash of that part.
  uint64_t bytes_read = 0;
  std::string hash_of_read;
};

// A file that a command reads, perhaps many times, or standard input. It is the version that was there when it was
// listed: any other is a DataError. Copies share what is known of it, and any thread may use them.
class DataFile {
 public:
  explicit DataFile(Path path);

  const Path& path() const;
  const FileIdentity& identity() const;

  File open() const;
  // Call it after reading, to prove that what was read belongs to that version.
  void require_unchanged(const File& file) const;
  // The hash of a large file costs no pass of its own: its readers pass on what they read.
  void note_read(uint64_t offset, std::string_view bytes) const;

  // Workers that read a part each give the sum of a PiecewiseHash instead.
  void note_whole_hash(uint64_t sum) const;
  FileDigest digest() const;
  // Says whether the file has the contents that the digest was taken of. It reads as much as had been read then.
  bool matches(const FileDigest& earlier) const;

 private:
  struct Shared;

  [[noreturn]] void fail(const std::optional<FileIdentity>& now) const;

  std::shared_ptr<Shared> shared_;
};

using DataFiles = std::vector<DataFile>;

inline std::string shown(const DataFile& file) { return shown(file.path()); }
inline bool is_piped_in(const DataFiles& files) { return !files.empty() && is_standard_input(files.front().path()); }

// Hashes the files' sizes and samples, for workers to compare.
uint64_t digest_of(const DataFiles& files);

}  // namespace rectool
