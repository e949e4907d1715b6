#pragma once

#include "core/base/atomic_file.h"

// Files that rectool writes for people, and replaces only if that loses nothing of theirs.
namespace rectool {

// Where the file that a flag names is to be written, behind any links. Only one that starts with the signature may be
// there already.
Path claim_own_file(std::string_view flag, const Path& path, std::string_view signature);

// A config is there to be edited. So its last line is a checksum, and one that no longer has the right one is refused.
void write_own_config(std::string_view flag, const Path& path, std::string_view signature, const std::string& text);

}  // namespace rectool
