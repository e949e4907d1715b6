#include "core/data/cache_directory.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/text.h"

namespace rectool {
namespace {

namespace fs = std::filesystem;

// Names start with a dot, which keeps them from being taken for data. No other file is counted, or removed.
constexpr std::string_view kCachePrefix = ".rectool-rows-";
// How much a draft writes between two looks at what others have written.
constexpr double kRoomPerLook = 64 << 20;

// Failing to is harmless: the file may be another user's, or just have been evicted.
void touch(const Path& file) {
  std::error_code ignored;
  fs::last_write_time(file, fs::file_time_type::clock::now(), ignored);
}

}  // namespace

CacheDirectory::CacheDirectory(Path path, double most_bytes, Log& log)
    : path_(std::move(path)), most_bytes_(most_bytes), log_(log) {}

Path CacheDirectory::file_of(uint64_t key) const { return path_ / fmt::format("{}{:016x}", kCachePrefix, key); }

std::optional<File> CacheDirectory::open(uint64_t key) const {
  try {
    File file = File::open(file_of(key));
    touch(file.path());
    return file;
  } catch (const IoError&) {
    return std::nullopt;
  }
}

std::unique_ptr<CacheDirectory::Draft> CacheDirectory::start(uint64_t key) {
  if (!writes_) return nullptr;
  try {
    fs::create_directories(path_);
    File file = File::append_to(Path(file_of(key)) += ".partial");
    // A writer renames its draft before it lets go of the lock.
    if (!file.try_lock() || !fs::exists(file.path())) return nullptr;
    fs::resize_file(file.path(), 0);
    fs::remove(file_of(key));
    return std::make_unique<Draft>(*this, std::move(file), file_of(key));
  } catch (const std::runtime_error& error) {
    give_up("cache_failed", printable(error.what()));
    return nullptr;
  }
}

// Evicts the least recently used files until `bytes` are free, and says how many are. Those that this run has used
// stay: epochs go round in a circle, so each file would be evicted just before its turn.
double CacheDirectory::make_room(double bytes) const {
  std::vector<std::tuple<fs::file_time_type, double, Path>> files;
  double room = most_bytes_;
  for (const fs::directory_entry& entry : fs::directory_iterator(path_)) {
    std::error_code gone;
    const fs::file_time_type used = entry.last_write_time(gone);
    const auto size = static_cast<double>(gone ? 0 : entry.file_size(gone));
    if (gone || !entry.path().filename().native().starts_with(kCachePrefix)) continue;
    room -= size;
    if (used < opened_) files.emplace_back(used, size, entry.path());
  }
  std::ranges::sort(files);
  for (const auto& [used, size, path] : files) {
    if (room < bytes && fs::remove(path)) room += size;
  }
  return room;
}

void CacheDirectory::give_up(const char* code, std::string_view reason) {
  writes_ = false;
  log_.warn(code, "some files are not cached, and are read as text: {}", reason);
}

CacheDirectory::Draft::Draft(CacheDirectory& directory, File file, Path name)
    : directory_(directory), file_(std::move(file)), name_(std::move(name)) {}

CacheDirectory::Draft::~Draft() {
  std::error_code ignored;
  if (!committed_) fs::remove(file_.path(), ignored);
}

void CacheDirectory::Draft::write(std::string_view bytes) {
  if (failed_) return;
  try {
    const auto size = static_cast<double>(bytes.size());
    if (room_ < size) {
      touch(file_.path());
      room_ = std::min(directory_.make_room(size), size + kRoomPerLook);
    }
    failed_ = room_ < size;
    if (failed_) {
      return directory_.give_up("cache_full",
                                fmt::format("{} has reached its {}; raise data.cache_gib", shown(directory_.path_),
                                            format_bytes(directory_.most_bytes_)));
    }
    room_ -= size;
    file_.write(bytes);
  } catch (const std::runtime_error& error) {
    failed_ = true;
    directory_.give_up("cache_failed", printable(error.what()));
  }
}

// Without a sync: what a crash tears, the checksums find.
void CacheDirectory::Draft::commit() {
  if (failed_) return;
  std::error_code error;
  fs::rename(file_.path(), name_, error);
  committed_ = !error;
  touch(name_);
}

}  // namespace rectool
