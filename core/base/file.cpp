#include "core/base/file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <system_error>

#include "core/base/error.h"
#include "core/base/text.h"

namespace rectool {
namespace {

Path create_scratch_directory() {
  std::string name = std::filesystem::absolute(std::filesystem::temp_directory_path() / "rectool-XXXXXX");
  if (mkdtemp(name.data()) == nullptr) {
    throw IoError("cannot create {}: {}\n  choose another place with TMPDIR", shown(name),
                  std::generic_category().message(errno));
  }
  return name;
}

}  // namespace

std::string shown(const Path& path) {
  if (is_standard_input(path)) return "standard input";
  const Path relative = path.lexically_relative(std::filesystem::current_path());
  return printable((relative.empty() || *relative.begin() == ".." ? path : relative).string());
}

File::File(Path path, int flags, unsigned permissions)
    : path_(std::move(path)), descriptor_(::open(path_.c_str(), flags | O_CLOEXEC, permissions)) {
  if (descriptor_ < 0) fail((flags & O_CREAT) != 0 ? "write" : "open");
}

File File::open(const Path& path) { return {path, O_RDONLY, 0}; }
File File::create(const Path& path, unsigned permissions) { return {path, O_WRONLY | O_CREAT | O_TRUNC, permissions}; }
File File::append_to(const Path& path, unsigned permissions) {
  return {path, O_WRONLY | O_CREAT | O_APPEND, permissions};
}

File File::duplicate(int descriptor, Path name) {
  File file(std::move(name), fcntl(descriptor, F_DUPFD_CLOEXEC, 0));
  if (file.descriptor_ < 0) file.fail("open");
  return file;
}

File File::standard_output() { return duplicate(STDOUT_FILENO, "standard output"); }

File File::temporary() {
  const Path directory = std::filesystem::temp_directory_path();
  std::string name = directory / "rectool-XXXXXX";
  File file(directory / "(a temporary file; TMPDIR chooses the place)", mkostemp(name.data(), O_CLOEXEC));
  if (file.descriptor_ < 0) file.fail("write");
  unlink(name.c_str());
  return file;
}

std::pair<File, File> File::pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw IoError("too many open files\n  raise the limit with `ulimit -n`");
  return {File("a pipe", ends[0]), File("a pipe", ends[1])};
}

File File::in_memory() {
  File file("a file in memory", memfd_create("rectool", MFD_CLOEXEC));
  if (file.descriptor_ < 0) file.fail("create");
  return file;
}

File::File(File&& other) noexcept : path_(std::move(other.path_)), descriptor_(std::exchange(other.descriptor_, -1)) {}

File& File::operator=(File&& other) noexcept {
  std::swap(path_, other.path_);
  std::swap(descriptor_, other.descriptor_);
  return *this;
}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

FileIdentity File::identity() const {
  const std::optional<FileIdentity> identity = identity_of(descriptor_);
  if (!identity) fail("examine");
  return *identity;
}

uint64_t File::free_space() const {
  struct statvfs disk {};
  if (fstatvfs(descriptor_, &disk) != 0) fail("examine");
  return disk.f_bavail * disk.f_frsize;
}

bool File::has_its_name() const {
  const std::optional<FileIdentity> named = identity_of(path_);
  return named && named->is_same_file(identity()) && !std::filesystem::is_symlink(path_);
}

void File::read_bytes(uint64_t offset, std::span<std::byte> out) const {
  while (!out.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(pread(descriptor_, out.data(), out.size(), static_cast<off_t>(offset)));
    if (count < 0) fail("read");
    if (count == 0) throw IoError("{} ends early, at byte {}", shown(path_), offset);
    offset += count;
    out = out.subspan(count);
  }
}

std::string File::read_end(uint64_t most) const {
  const uint64_t length = size();
  std::string text(std::min(length, most), '\0');
  read_at(length - text.size(), std::span(text));
  return text;
}

void File::seek(uint64_t offset) {
  if (lseek(descriptor_, static_cast<off_t>(offset), SEEK_SET) < 0) fail("write");
}

void File::write(std::string_view text) {
  while (!text.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(::write(descriptor_, text.data(), text.size()));
    if (count < 0 && errno == EPIPE) throw Interrupted(SIGPIPE);
    if (count < 0) fail("write");
    text.remove_prefix(count);
  }
}

void File::sync() {
  // Some file systems cannot sync a directory, and say so with EINVAL.
  if (fsync(descriptor_) != 0 && errno != EINVAL) fail("write");
}

bool File::try_lock() {
  if (flock(descriptor_, LOCK_EX | LOCK_NB) == 0) return true;
  if (errno == ENOSYS || errno == EOPNOTSUPP || errno == ENOLCK) return true;
  if (errno != EWOULDBLOCK) fail("lock");
  return false;
}

void File::fail(std::string_view action) const {
  const std::string reason = std::generic_category().message(errno);
  throw IoError("cannot {} {}: {}", action, shown(path_), reason);
}

std::string read_file(const Path& path, uint64_t limit) {
  const File file = File::open(path);
  if (file.size() > limit) {
    throw IoError("{} is larger than the limit of {}", shown(path), format_bytes(static_cast<double>(limit)));
  }
  std::string text(file.size(), '\0');
  file.read_at(0, std::span(text));
  return text;
}

bool is_locked(const Path& path) {
  try {
    // A shared lock is enough to meet the other, and is the only one that NFS gives to a reader.
    return flock(File::open(path).descriptor(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  } catch (const IoError&) {
    return identity_of(path).has_value();
  }
}

ScratchDirectory::ScratchDirectory() : ScratchDirectory(create_scratch_directory()) {}

ScratchDirectory::ScratchDirectory(Path path)
    : path_(std::move(path)), removal_([this] {
        std::error_code ignored;
        std::filesystem::remove_all(path_, ignored);
      }) {}

}  // namespace rectool
