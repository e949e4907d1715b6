#pragma once

#include <memory>
#include <span>

#include "core/base/file.h"

namespace rectool {

// The bytes of a file, decompressed. A damaged or cut-off archive is a DataError.
class ByteSource {
 public:
  ByteSource() = default;
  ByteSource(const ByteSource&) = delete;
  ByteSource& operator=(const ByteSource&) = delete;
  virtual ~ByteSource() = default;

  // Fills `out`, except at the end.
  virtual size_t read(std::span<char> out) = 0;
  // How much of the file on disk has been used, for progress.
  virtual uint64_t file_offset() const = 0;
};

// So much of standard input is kept, so that its start can be looked at before the one real pass.
inline constexpr size_t kReplayedBytes = size_t{128} << 20;

// Plain, gzip or zstd, by content and not by name.
std::unique_ptr<ByteSource> open_bytes(const Path& path);

// A shell line, and where it runs.
struct PipeCommand {
  std::string line;
  Path directory;
};

// What the command prints when it reads the file. If it fails, that is a DataError with the end of its stderr.
std::unique_ptr<ByteSource> open_piped(const Path& path, const PipeCommand& command);

inline constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

// Throws DataError, naming the kind, if a file starts as one that is not plain text.
void refuse_unreadable(const std::string& name, std::string_view start);

}  // namespace rectool
