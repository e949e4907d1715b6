#pragma once

#include <memory>
#include <span>
#include <stop_token>

#include "core/data/files/data_file.h"

namespace rectool {

// The bytes of a file, decompressed. Each kind proves that it has ended where it should: a file that has changed, an
// archive that is damaged or cut off, and a command that has failed are DataErrors.
class ByteSource {
 public:
  ByteSource() = default;
  ByteSource(const ByteSource&) = delete;
  ByteSource& operator=(const ByteSource&) = delete;
  virtual ~ByteSource() = default;

  // Fills `out`, except at the end.
  virtual size_t read(std::span<char> out) = 0;
  // Gives how much of the file on disk has been used, for progress.
  virtual uint64_t file_offset() const = 0;
  // Goes on from that place in the file. Only a plain file can, and the others return false.
  virtual bool seek(uint64_t /*offset*/) { return false; }
};

// So much of standard input is kept, so that its start can be looked at before the one real pass.
inline constexpr size_t kReplayedBytes = size_t{128} << 20;

// Plain, gzip or zstd, by content and not by name. A request to `stop` ends a wait for bytes, with an exception.
std::unique_ptr<ByteSource> open_bytes(const DataFile& file, const std::stop_token& stop = {});

// Waits for a pipe to have something, and reads that. 0 at its end. Messages call it `name`.
size_t read_when_ready(int descriptor, std::span<char> out, const std::stop_token& stop, std::string_view name);

// A shell line, and where it runs.
struct PipeCommand {
  std::string line;
  Path directory;
};

// Gives what the command prints when it reads the file. If any stage fails, the error has the end of its stderr.
std::unique_ptr<ByteSource> open_piped(const DataFile& file, const PipeCommand& command, const std::stop_token& stop);

// Throws DataError, naming the kind, if a file starts as one that is not plain text.
void refuse_unreadable(const std::string& name, std::string_view start);

}  // namespace rectool
