#pragma once

#include <string>

#include "core/base/file.h"

namespace rectool {

// Gives the key that a user has typed or saved, without what an editor adds around it. A key that is too short is a
// ConfigError, which names its `origin`.
std::string parse_secret(std::string_view text, std::string_view origin);
std::string read_key_file(const Path& file);

}  // namespace rectool
