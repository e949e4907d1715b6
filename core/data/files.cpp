#include "core/data/files.h"

#include <glob.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/base/hash.h"
#include "core/base/text.h"

namespace rectool {
namespace {

namespace fs = std::filesystem;

bool is_bookkeeping(const Path& path) { return path.filename().string().find_first_of("._") == 0; }

bool is_run(const Path& path) { return fs::is_directory(path / "checkpoints") && fs::exists(path / ".lock"); }

void add_files(const Path& path, std::vector<Path>& files) {
  if (fs::is_regular_file(path)) {
    files.push_back(path);
  } else if (fs::is_directory(path)) {
    for (const fs::directory_entry& entry : fs::directory_iterator(path)) {
      if (!is_bookkeeping(entry.path()) && !is_run(entry.path())) add_files(entry.path(), files);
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

std::vector<Path> expand(const Path& pattern) {
  if (fs::exists(pattern)) return {pattern};
  glob_t found{};
  glob(pattern.c_str(), 0, nullptr, &found);  // NOLINT(concurrency-mt-unsafe): no tilde expansion, no user database
  std::vector<Path> matches(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  if (matches.empty()) throw DataError("{}: no such file or directory", shown(pattern));
  std::erase_if(matches, is_bookkeeping);
  return matches;
}

std::string sample_digest(const File& file) {
  constexpr uint64_t kPieces = 16;
  constexpr uint64_t kPieceBytes = 1 << 16;
  const uint64_t size = file.size();
  if (size <= kPieces * kPieceBytes) return checksum(file);
  std::string piece(kPieceBytes, '\0');
  uint64_t digest = 0;
  for (uint64_t i = 0; i < kPieces; ++i) {
    file.read_at((size - kPieceBytes) * i / (kPieces - 1), std::span(piece));
    digest = hash_text(piece, digest);
  }
  return fmt::format("{:016x}", digest);
}

}  // namespace

std::vector<Path> list_data_files(const std::vector<Path>& patterns) {
  std::vector<Path> files;
  for (const Path& pattern : patterns) {
    if (is_standard_input(pattern)) {
      if (patterns.size() > 1) throw ConfigError("standard input cannot be one of several files");
      return patterns;
    }
    const size_t before = files.size();
    for (const Path& match : expand(pattern)) add_files(match, files);
    if (files.size() == before) throw DataError("{}: holds no data files", shown(pattern));
    std::sort(files.begin() + static_cast<ptrdiff_t>(before), files.end());
  }
  return files;
}

Path only_file(const Path& pattern) {
  const std::vector<Path> files = list_data_files({pattern});
  if (files.size() > 1) throw DataError("{}: expected one file, found {}", shown(pattern), files.size());
  return files.front();
}

std::vector<FileIdentity> identify(const std::vector<Path>& files) {
  std::vector<FileIdentity> identities;
  for (const Path& path : files) {
    if (is_standard_input(path)) return {{.name = path}};
    const File file = File::open(path);
    identities.push_back({printable(path.filename().string()), file.size(), sample_digest(file)});
  }
  return identities;
}

uint64_t digest_of(const std::vector<FileIdentity>& files) {
  uint64_t digest = 0;
  for (const FileIdentity& file : files) digest = hash_text(file.digest, digest + file.bytes);
  return digest;
}

}  // namespace rectool
