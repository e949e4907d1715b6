#include "core/base/file_identity.h"

#include <sys/stat.h>

namespace rectool {
namespace {

uint64_t nanoseconds_of(const timespec& time) { return time.tv_sec * uint64_t{1'000'000'000} + time.tv_nsec; }

FileIdentity identity_from(const struct stat& status) {
  return {.device = status.st_dev,
          .inode = status.st_ino,
          .is_regular = S_ISREG(status.st_mode),
          .bytes = static_cast<uint64_t>(status.st_size),
          .modified = nanoseconds_of(status.st_mtim),
          .changed = nanoseconds_of(status.st_ctim)};
}

}  // namespace

std::optional<FileIdentity> identity_of(const Path& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 ? std::optional(identity_from(status)) : std::nullopt;
}

std::optional<FileIdentity> identity_of(int descriptor) {
  struct stat status {};
  return fstat(descriptor, &status) == 0 ? std::optional(identity_from(status)) : std::nullopt;
}

bool is_same_file(const Path& a, const Path& b) {
  const std::optional<FileIdentity> first = identity_of(a);
  const std::optional<FileIdentity> second = identity_of(b);
  return first && second && first->is_same_file(*second);
}

bool is_within(const Path& path, const Path& directory) {
  for (Path each = real_path(path); !is_same_file(each, directory); each = each.parent_path()) {
    if (!each.has_relative_path()) return false;
  }
  return true;
}

}  // namespace rectool
