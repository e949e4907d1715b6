#pragma once

#include "core/base/file.h"
#include "core/base/text.h"

namespace rectool {

// Reads a file of ids: a table that has that column, or else an id on each line.
Names read_id_list(const Path& path, const std::string& column);

}  // namespace rectool
