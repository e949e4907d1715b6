#include "core/data/files/listing.h"

#include <fnmatch.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/base/run_files.h"

namespace rectool {
namespace {

namespace fs = std::filesystem;

bool is_not_data(const Path& path) {
  return path.filename().string().find_first_of("._") == 0 || run_files::belongs_to_run(path);
}

void add_files(const Path& path, std::vector<Path>& files) {
  if (fs::is_regular_file(path)) {
    files.push_back(path);
  } else if (fs::is_directory(path)) {
    for (const Path& entry : fs::directory_iterator(path)) {
      if (!is_not_data(entry)) add_files(entry, files);
    }
  } else if (fs::exists(path)) {
    throw DataError(
        "{}: not a regular file, and data is read more than once\n  save it to a file first, or pipe it in with --data "
        "-",
        shown(path));
  } else {
    throw DataError("{}: a link to a file that does not exist", shown(path));
  }
}

// A name that exists is never a pattern, so "exp[1]/*.csv" looks in "exp[1]" if there is one.
void add_matches(const Path& directory, const Path& name, std::vector<Path>& matches) {
  if (fs::exists(fs::symlink_status(directory / name))) return matches.push_back(directory / name);
  const Path listed = directory.empty() ? "." : directory;
  if (name.native().find_first_of("*?[\\") == std::string::npos || !fs::is_directory(listed)) return;
  for (const Path& entry : fs::directory_iterator(listed)) {
    if (fnmatch(name.c_str(), entry.filename().c_str(), FNM_PERIOD) == 0)
      matches.push_back(directory / entry.filename());
  }
}

// It is not glob(3), which passes over a directory that it may not enter.
std::vector<Path> expand(const Path& pattern) {
  if (fs::exists(pattern)) return {pattern};
  std::vector<Path> matches{Path()};
  for (const Path& name : pattern) {
    for (const Path& directory : std::exchange(matches, {})) add_matches(directory, name, matches);
  }
  if (matches.empty()) throw DataError("{}: no such file or directory", shown(pattern));
  std::erase_if(matches, is_not_data);
  return matches;
}

std::vector<Path> files_named_by(const Path& pattern) {
  std::vector<Path> files;
  try {
    for (const Path& match : expand(pattern)) add_files(match, files);
  } catch (const fs::filesystem_error& error) {
    throw DataError("{}: cannot look for data there: {}", shown(error.path1()), error.code().message());
  }
  if (files.empty()) throw DataError("{}: holds no data files", shown(pattern));
  std::ranges::sort(files);
  return files;
}

}  // namespace

DataFiles list_data_files(const std::vector<Path>& patterns) {
  DataFiles files;
  for (const Path& pattern : patterns) {
    if (is_standard_input(pattern)) {
      if (patterns.size() > 1) throw ConfigError("standard input cannot be one of several files");
      return {DataFile(pattern)};
    }
    for (Path& path : files_named_by(pattern)) files.emplace_back(std::move(path));
  }
  return files;
}

DataFile only_file(const Path& pattern) {
  const DataFiles files = list_data_files({pattern});
  if (files.size() > 1) throw DataError("{}: expected one file, found {}", shown(pattern), files.size());
  return files.front();
}

}  // namespace rectool
