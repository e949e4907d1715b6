#pragma once

#include "core/base/file.h"

namespace rectool {

// What is still being written has this at the end of a hidden name.
inline constexpr std::string_view kDraftSuffix = ".partial";

// A file that appears whole, on commit, or not at all: an error or a signal leaves nothing behind.
class AtomicFile {
 public:
  // Without `permissions`, a file that is replaced passes on its own, and its owner as far as that is allowed.
  explicit AtomicFile(Path path, std::optional<unsigned> permissions = {});

  void write(std::string_view text) { draft_.write(text); }
  void commit();

 private:
  Path path_;
  Cleanup removal_;
  File draft_;
};

void write_file(const Path& path, std::string_view text);

// Removes the drafts of these files that killed processes have left. The files must all lie in one directory.
void remove_abandoned_drafts(std::span<const Path> files);

// Whether writing there would lose nothing of the user's: there is no file, an empty one, or one that rectool has
// started with that signature.
bool is_replaceable(const Path& path, std::string_view signature);

// Renames, and makes the new name survive a crash.
void rename_durably(const Path& from, const Path& to);

}  // namespace rectool
