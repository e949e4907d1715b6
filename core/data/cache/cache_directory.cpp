#include "core/data/cache/cache_directory.h"

#include <unistd.h>

#include <algorithm>

#include "core/base/atomic_file.h"
#include "core/base/bytes.h"
#include "core/base/text.h"

namespace rectool {
namespace {

namespace fs = std::filesystem;

// Names start with a dot, which keeps them from being taken for data. No other file is counted, or removed.
constexpr std::string_view kCachePrefix = ".rectool-rows-";
constexpr size_t kKeyDigits = 16;
// The share of the bound that a run writes between two looks at what others have written.
constexpr double kSharePerScan = 1.0 / 256;

bool is_cache_file(const Path& path) {
  const std::string name = (path.extension() == kDraftSuffix ? path.stem() : path.filename()).string();
  return name.starts_with(kCachePrefix) && name.size() == kCachePrefix.size() + kKeyDigits;
}

// A failure is harmless: the file may be another user's, or just have been evicted.
void touch(const Path& file) {
  std::error_code ignored;
  fs::last_write_time(file, fs::file_time_type::clock::now(), ignored);
}

}  // namespace

CacheDirectory::CacheDirectory(Path path, double most_bytes, Log& log)
    : path_(std::move(path)), most_bytes_(most_bytes), log_(log) {
  try {
    fs::create_directories(path_);
    make_room(0);
  } catch (const std::runtime_error&) {
    give_up("cache_failed", current_error().what());
  }
}

// Each user has copies of their own, since only the source's permissions could say who else may read its rows.
Path CacheDirectory::file_of(uint64_t key) const {
  return path_ / fmt::format("{}{:0{}x}", kCachePrefix, key ^ geteuid(), kKeyDigits);
}

std::optional<File> CacheDirectory::open(uint64_t key, uint64_t stamp) const {
  try {
    File file = File::open(file_of(key));
    uint64_t found = 0;
    file.read_at(0, std::span(&found, 1));
    if (found != stamp) return std::nullopt;
    touch(file.path());
    return file;
  } catch (const IoError&) {
    return std::nullopt;
  }
}

std::unique_ptr<CacheDirectory::Draft> CacheDirectory::start(uint64_t key, uint64_t stamp) {
  if (!writes_) return nullptr;
  try {
    File file = File::append_to(Path(file_of(key)) += kDraftSuffix, 0600);
    // A writer renames its draft before it lets go of the lock.
    if (!file.try_lock() || !file.has_its_name()) return nullptr;
    fs::resize_file(file.path(), 0);
    fs::remove(file_of(key));
    auto draft = std::make_unique<Draft>(*this, std::move(file), file_of(key));
    draft->write(ByteWriter().put(stamp).take());
    return draft;
  } catch (const std::runtime_error&) {
    give_up("cache_failed", current_error().what());
    return nullptr;
  }
}

// A look costs time for each file in the directory, so it makes room for many writes.
bool CacheDirectory::take_room(double bytes) {
  const std::lock_guard lock(mutex_);
  const double wanted = bytes + kSharePerScan * most_bytes_;
  if (room_ < bytes) room_ = std::min(make_room(wanted), wanted);
  if (room_ < bytes) return false;
  room_ -= bytes;
  return true;
}

// Removes the drafts of killed runs, evicts the least recently used files until `bytes` are free, and says how many
// are. Those that this run has used stay: epochs go round in a circle, so each would be evicted just before its turn.
double CacheDirectory::make_room(double bytes) const {
  std::vector<std::tuple<fs::file_time_type, double, Path>> files;
  double room = most_bytes_;
  for (const fs::directory_entry& entry : fs::directory_iterator(path_)) {
    std::error_code gone;
    const fs::file_time_type used = entry.last_write_time(gone);
    const auto size = static_cast<double>(gone ? 0 : entry.file_size(gone));
    if (gone || !is_cache_file(entry.path())) continue;
    const bool is_draft = entry.path().extension() == kDraftSuffix;
    if (is_draft && !is_locked(entry.path()) && used < opened_ && fs::remove(entry.path(), gone)) continue;
    room -= size;
    if (used < opened_ && !is_draft) files.emplace_back(used, size, entry.path());
  }
  std::ranges::sort(files);
  for (const auto& [used, size, path] : files) {
    std::error_code not_ours;
    if (room < bytes && fs::remove(path, not_ours)) room += size;
  }
  return room;
}

void CacheDirectory::give_up(const char* code, std::string_view reason) {
  writes_ = false;
  log_.warn(code, "some files are not cached, and are read as text: {}", reason);
}

CacheDirectory::Draft::Draft(CacheDirectory& directory, File file, Path name)
    : directory_(directory), file_(std::move(file)), name_(std::move(name)), removal_([this] {
        if (!committed_) unlink(file_.path().c_str());
      }) {}

void CacheDirectory::Draft::write(std::string_view bytes) {
  if (failed_) return;
  try {
    failed_ = !directory_.take_room(static_cast<double>(bytes.size()));
    if (failed_) {
      return directory_.give_up("cache_full",
                                fmt::format("{} has reached its {}; raise data.cache_gib", shown(directory_.path_),
                                            format_bytes(directory_.most_bytes_)));
    }
    file_.write(bytes);
  } catch (const std::runtime_error&) {
    failed_ = true;
    directory_.give_up("cache_failed", current_error().what());
  }
}

// It does not sync, because the checksums find any damage that a crash does.
void CacheDirectory::Draft::commit() {
  if (failed_) return;
  std::error_code error;
  fs::rename(file_.path(), name_, error);
  committed_ = !error;
  touch(name_);
}

}  // namespace rectool
