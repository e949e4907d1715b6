#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "core/base/file_identity.h"
#include "core/base/signals.h"

namespace rectool {

// Stands for standard input among data files.
inline bool is_standard_input(const Path& path) { return path.native() == "-"; }

// A path as messages show it: escaped, and relative if it lies below the working directory.
std::string shown(const Path& path);

// This is how much text is worth collecting for one write.
inline constexpr size_t kFlushBytes = size_t{1} << 20;

// An open file. Every failure is an IoError with the path and the system's reason.
class File {
 public:
  static File open(const Path& path);
  static File create(const Path& path, unsigned permissions = 0666);
  static File append_to(const Path& path, unsigned permissions = 0666);
  // Another handle on what a descriptor has open. Messages call it `name`.
  static File duplicate(int descriptor, Path name);
  static File standard_output();
  // Makes a file in $TMPDIR for reading and writing. It has no name, so it disappears however the process ends.
  static File temporary();
  static File in_memory();
  // Gives the end to read from, and the end to write to.
  static std::pair<File, File> pipe();

  File(File&& other) noexcept;
  File& operator=(File&& other) noexcept;
  ~File();

  const Path& path() const { return path_; }
  int descriptor() const { return descriptor_; }
  FileIdentity identity() const;
  uint64_t size() const { return identity().bytes; }
  // Gives the bytes that can still be written to its disk.
  uint64_t free_space() const;
  // Says whether its path still names this file, and not a link to it.
  bool has_its_name() const;

  // Fills all of `out`.
  template <class T>
  void read_at(uint64_t offset, std::span<T> out) const {
    read_bytes(offset, std::as_writable_bytes(out));
  }
  template <class T>
  void write_at(uint64_t offset, std::span<T> data) {
    seek(offset);
    write({reinterpret_cast<const char*>(data.data()), data.size_bytes()});
  }
  // The last bytes, up to `most`.
  std::string read_end(uint64_t most) const;
  // If the reader of a pipe has gone, it throws Interrupted, so that the command ends as quietly as others do.
  void write(std::string_view text);
  void sync();
  // False if another process holds the lock. It is released when the file closes, however the process ends. The file
  // must be open for writing, as NFS demands. On a file system without locks it is always true.
  bool try_lock();

 private:
  File(Path path, int flags, unsigned permissions);
  File(Path path, int descriptor) : path_(std::move(path)), descriptor_(descriptor) {}
  void read_bytes(uint64_t offset, std::span<std::byte> out) const;
  void seek(uint64_t offset);
  [[noreturn]] void fail(std::string_view action) const;

  Path path_;
  int descriptor_;
};

// Refuses a file of more than `limit` bytes.
std::string read_file(const Path& path, uint64_t limit);

// Says whether some process holds the file's lock. If the file is another user's, that cannot be known, and it says
// yes.
bool is_locked(const Path& path);

// A directory that is removed, with all that it holds, when the object goes.
class ScratchDirectory {
 public:
  // A new one in $TMPDIR.
  ScratchDirectory();
  explicit ScratchDirectory(Path path);

  const Path& path() const { return path_; }

 private:
  Path path_;
  Cleanup removal_;
};

}  // namespace rectool
