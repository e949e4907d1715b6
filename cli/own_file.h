#pragma once

#include "core/base/error.h"
#include "core/base/file.h"

namespace rectool {

// Where the file that a flag names is to be written, behind any links. Only one that starts with the signature may be
// there already.
inline Path claim_own_file(std::string_view flag, const Path& path, std::string_view signature) {
  if (path.empty()) throw ConfigError("{}: a path must not be empty", flag);
  if (!is_replaceable(path, signature)) throw ConfigError("{}: {} exists\n  choose another name", flag, shown(path));
  return real_path(path);
}

}  // namespace rectool
