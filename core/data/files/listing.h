#pragma once

#include "core/data/files/data_file.h"

namespace rectool {

// The files that a list of files, directories and globs names, each entry sorted by name. Among the files of a
// directory or a glob, those of a run are not data, and nor are names that start with "." or "_". Throws DataError for
// an entry that gives no file, and for a directory that cannot be read.
DataFiles list_data_files(const std::vector<Path>& patterns);

// For a setting that takes one.
DataFile only_file(const Path& pattern);

}  // namespace rectool
