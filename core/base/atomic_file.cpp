#include "core/base/atomic_file.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/base/text.h"

namespace rectool {
namespace {

Path directory_of(const Path& path) { return std::filesystem::absolute(path).parent_path(); }

Path draft_of(const Path& path) {
  return directory_of(path) / fmt::format(".{}.{}{}", path.filename().string(), getpid(), kDraftSuffix);
}

bool is_draft_of(const Path& candidate, const Path& path) {
  const Path numbered = candidate.stem();
  return candidate.extension() == kDraftSuffix && numbered.stem() == "." + path.filename().string() &&
         parse_canonical(numbered.extension().string().erase(0, 1));
}

File create_draft(const Path& path, std::optional<unsigned> permissions) {
  if (!std::filesystem::is_directory(directory_of(path))) {
    throw IoError("cannot write {}: the directory {} does not exist", shown(path), shown(directory_of(path)));
  }
  struct stat old {};
  const bool inherits = !permissions && stat(path.c_str(), &old) == 0;
  File draft = File::create(draft_of(path), inherits ? S_IRUSR | S_IWUSR : permissions.value_or(DEFFILEMODE));
  draft.try_lock();  // The lock tells it from an abandoned one.
  if (!inherits) return draft;
  // Only root can give a file away, and a group that cannot be kept must not pass its rights to another.
  const bool same_group =
      fchown(draft.descriptor(), old.st_uid, old.st_gid) == 0 || fchown(draft.descriptor(), -1, old.st_gid) == 0;
  fchmod(draft.descriptor(), old.st_mode & (same_group ? ACCESSPERMS : S_IRWXU | S_IRWXO));
  return draft;
}

}  // namespace

AtomicFile::AtomicFile(Path path, std::optional<unsigned> permissions)
    : path_(std::move(path)),
      removal_([draft = draft_of(path_)] { unlink(draft.c_str()); }),
      draft_(create_draft(path_, permissions)) {}

void AtomicFile::commit() {
  draft_.sync();
  rename_durably(draft_.path(), path_);
}

void write_file(const Path& path, std::string_view text) {
  AtomicFile file(path);
  file.write(text);
  file.commit();
}

void remove_abandoned_drafts(std::span<const Path> files) {
  std::error_code unlisted;
  for (const Path& found : std::filesystem::directory_iterator(directory_of(files.front()), unlisted)) {
    if (std::ranges::any_of(files, [&](const Path& file) { return is_draft_of(found, file); }) && !is_locked(found))
      unlink(found.c_str());
  }
}

bool is_replaceable(const Path& path, std::string_view signature) {
  if (!std::filesystem::is_regular_file(path)) return !std::filesystem::exists(path);
  if (access(path.c_str(), R_OK) != 0) return false;
  const File file = File::open(path);
  std::string start(std::min<uint64_t>(file.size(), signature.size()), '\0');
  file.read_at(0, std::span(start));
  return start.empty() || start == signature;
}

void rename_durably(const Path& from, const Path& to) {
  std::filesystem::rename(from, to);
  File::open(directory_of(to)).sync();
}

}  // namespace rectool
