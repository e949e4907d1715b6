#pragma once

#include <vector>

#include "core/base/file.h"

namespace rectool {

// The files that a list of files, directories and globs names, each entry sorted by name. In a directory, names that
// start with "." or "_" are not data. Throws DataError for an entry that gives no file.
std::vector<Path> list_data_files(const std::vector<Path>& patterns);

// For a setting that takes one.
Path only_file(const Path& pattern);

// Tells whether a file is the one that an earlier run read, wherever it has moved, without reading all of it.
struct FileIdentity {
  std::string name;
  uint64_t bytes = 0;
  std::string digest;  // of the whole file up to 1 MiB, else of 16 evenly spaced pieces

  bool operator==(const FileIdentity&) const = default;
};

std::vector<FileIdentity> identify(const std::vector<Path>& files);
// Of the contents alone.
uint64_t digest_of(const std::vector<FileIdentity>& files);

}  // namespace rectool
