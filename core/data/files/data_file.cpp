#include "core/data/files/data_file.h"

#include <unistd.h>

#include <mutex>

#include "core/base/error.h"
#include "core/base/hash.h"
#include "core/base/text.h"
#include "core/data/files/piecewise_hash.h"

namespace rectool {
namespace {

constexpr uint64_t kSamplePieces = 16;
constexpr uint64_t kSamplePieceBytes = 1 << 16;

bool is_sampled(uint64_t bytes) { return bytes > kSamplePieces * kSamplePieceBytes; }

std::string hash_sample(const File& file) {
  const uint64_t size = file.size();
  if (!is_sampled(size)) return checksum(file);
  std::string piece(kSamplePieceBytes, '\0');
  uint64_t hash = 0;
  for (uint64_t i = 0; i < kSamplePieces; ++i) {
    file.read_at((size - kSamplePieceBytes) * i / (kSamplePieces - 1), std::span(piece));
    hash = hash_text(piece, hash);
  }
  return fmt::format("{:016x}", hash);
}

std::string describe_change(const FileIdentity& before, const std::optional<FileIdentity>& now) {
  if (!now) return "was removed";
  if (!now->is_same_file(before)) return "was replaced";
  if (now->bytes == before.bytes) return "was modified";
  return fmt::format("{} from {} to {}", now->bytes > before.bytes ? "grew" : "was cut", with_commas(before.bytes),
                     count_of(now->bytes, "byte"));
}

}  // namespace

struct DataFile::Shared {
  Path path;
  FileIdentity identity;

  std::mutex mutex;
  std::optional<std::string> sample;
  std::optional<PiecewiseHash> read;
};

DataFile::DataFile(Path path) : shared_(std::make_shared<Shared>()) {
  const std::optional<FileIdentity> found = is_standard_input(path) ? identity_of(STDIN_FILENO) : identity_of(path);
  if (!found) throw IoError("cannot open {}: {}", shown(path), std::generic_category().message(errno));
  shared_->identity = *found;
  if (!is_standard_input(path) && is_sampled(identity().bytes)) shared_->read.emplace();
  shared_->path = std::move(path);
}

const Path& DataFile::path() const { return shared_->path; }
const FileIdentity& DataFile::identity() const { return shared_->identity; }

File DataFile::open() const {
  if (!identity_of(path())) fail(std::nullopt);
  File file = File::open(path());
  require_unchanged(file);
  return file;
}

void DataFile::require_unchanged(const File& file) const {
  if (const FileIdentity now = file.identity(); !now.is_same_version(identity())) fail(now);
}

void DataFile::fail(const std::optional<FileIdentity>& now) const {
  throw DataError("{}: the file {} while rectool was using it\n  wait until it is complete, or give rectool a copy",
                  shown(path()), describe_change(identity(), now));
}

void DataFile::note_read(uint64_t offset, std::string_view bytes) const {
  const std::lock_guard lock(shared_->mutex);
  std::optional<PiecewiseHash>& read = shared_->read;
  if (read && offset <= read->size() && read->size() < offset + bytes.size())
    read->add(bytes.substr(read->size() - offset));
}

void DataFile::note_whole_hash(uint64_t sum) const {
  const std::lock_guard lock(shared_->mutex);
  if (shared_->read) shared_->read.emplace(identity().bytes, sum);
}

FileDigest DataFile::digest() const {
  if (is_standard_input(path())) return {.name = path()};
  const std::lock_guard lock(shared_->mutex);
  if (!shared_->sample) shared_->sample = hash_sample(open());
  const std::optional<PiecewiseHash>& read = shared_->read;
  return {printable(path().filename().string()), identity().bytes, *shared_->sample, read ? read->size() : 0,
          read ? fmt::format("{:016x}", read->sum()) : ""};
}

bool DataFile::matches(const FileDigest& earlier) const {
  const FileDigest now = digest();
  if (now.name != earlier.name || now.bytes != earlier.bytes || now.sample != earlier.sample) return false;
  if (earlier.bytes_read == 0) return true;
  const File file = open();
  PiecewiseHash hash;
  for (std::string piece; hash.size() < earlier.bytes_read; hash.add(piece)) {
    piece.resize(std::min(PiecewiseHash::kPieceBytes, earlier.bytes_read - hash.size()));
    file.read_at(hash.size(), std::span(piece));
  }
  if (fmt::format("{:016x}", hash.sum()) != earlier.hash_of_read) return false;
  // Later checkpoints must cover as many bytes, even if this run reads the rows from a cache.
  const std::lock_guard lock(shared_->mutex);
  if (shared_->read && shared_->read->size() < hash.size()) shared_->read = std::move(hash);
  return true;
}

uint64_t digest_of(const DataFiles& files) {
  uint64_t hash = 0;
  for (const DataFile& file : files) {
    const FileDigest digest = file.digest();
    hash = hash_text(digest.sample, hash + digest.bytes);
  }
  return hash;
}

}  // namespace rectool
