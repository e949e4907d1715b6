#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

namespace rectool {

using Path = std::filesystem::path;

// Stands for standard input among data files.
inline bool is_standard_input(const Path& path) { return path.native() == "-"; }

// A path as messages show it: escaped, and relative if it lies below the working directory.
std::string shown(const Path& path);

// Absolute, and through any links. The file need not exist.
inline Path real_path(const Path& path) { return std::filesystem::weakly_canonical(std::filesystem::absolute(path)); }

// How much text is worth collecting for one write.
inline constexpr size_t kFlushBytes = size_t{1} << 20;

// An open file. Every failure is an IoError with the path and the system's reason.
class File {
 public:
  static File open(const Path& path);
  static File create(const Path& path, unsigned permissions = 0666);
  static File append_to(const Path& path, unsigned permissions = 0666);
  static File standard_input();
  static File standard_output();
  // For reading and writing, in $TMPDIR. It has no name, so it goes however the process ends.
  static File temporary();
  static File in_memory();

  File(File&& other) noexcept;
  File& operator=(File&& other) noexcept;
  ~File();

  const Path& path() const { return path_; }
  int descriptor() const { return descriptor_; }
  uint64_t size() const;
  // In nanoseconds. Unlike the time of modification, no tool can set it back.
  uint64_t change_time() const;
  // Whether its path is still this file, and no link to it.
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
  void write(std::string_view text);
  void sync();
  // False if another process holds the lock. It is released when the file closes, however the process ends.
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

// Whether writing there would lose nothing of the user's: there is no file, an empty one, or one that rectool has
// started with that signature.
bool is_replaceable(const Path& path, std::string_view signature);

// Renames, and makes the new name survive a crash.
void rename_durably(const Path& from, const Path& to);

// A file that appears whole, on commit, or not at all.
class AtomicFile {
 public:
  explicit AtomicFile(Path path, unsigned permissions = 0666);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::string_view text) { draft_.write(text); }
  void commit();

 private:
  Path path_;
  File draft_;
};

void write_file(const Path& path, std::string_view text);

// A directory that is removed, with all that it holds, when the object goes.
class ScratchDirectory {
 public:
  // A new one in $TMPDIR.
  ScratchDirectory();
  explicit ScratchDirectory(Path path) : path_(std::move(path)) {}
  ScratchDirectory(const ScratchDirectory&) = delete;
  ScratchDirectory& operator=(const ScratchDirectory&) = delete;
  ~ScratchDirectory();

  const Path& path() const { return path_; }

 private:
  Path path_;
};

}  // namespace rectool
