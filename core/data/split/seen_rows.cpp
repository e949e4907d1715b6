#include "core/data/split/seen_rows.h"

#include <algorithm>

#include "core/base/hash.h"

namespace rectool {

uint64_t SeenRows::id_of(const FileDigest& file) { return hash_text(file.sample, file.bytes); }

const SeenRows::File* SeenRows::find_file(uint64_t id) const {
  const auto found = std::ranges::lower_bound(files_, id, {}, &File::id);
  return found != files_.end() && found->id == id ? &*found : nullptr;
}

void SeenRows::add_files(std::span<const File> files) {
  files_.insert(files_.begin(), files.begin(), files.end());
  std::ranges::stable_sort(files_, {}, &File::id);
  const auto is_same = [](const File& a, const File& b) { return a.id == b.id; };
  files_.erase(std::unique(files_.begin(), files_.end(), is_same), files_.end());
}

void SeenRows::add_hashes(std::span<const uint64_t> hashes) {
  for (const uint64_t hash : hashes) {
    if (covers(hash)) hashes_.push_back(hash);
  }
  if (hashes_.size() >= 2 * kMaxHashes) sort();
}

void SeenRows::merge(const SeenRows& other) {
  // Workers with files of their own add entries that the others lack.
  std::vector<File> news;
  std::ranges::copy_if(other.files_, std::back_inserter(news),
                       [&](const File& file) { return find_file(file.id) == nullptr; });
  add_files(news);
  add_hashes(other.hashes_);
}

void SeenRows::sort() {
  const auto first_new = std::ranges::is_sorted_until(hashes_);
  std::sort(first_new, hashes_.end());
  std::ranges::inplace_merge(hashes_, first_new);
  hashes_.erase(std::unique(hashes_.begin(), hashes_.end()), hashes_.end());
  if (hashes_.size() < kMaxHashes) return;
  hashes_.resize(kMaxHashes);
  limit_ = hashes_.back();
}

bool SeenRows::contains(uint64_t hash) const { return covers(hash) && std::ranges::binary_search(hashes_, hash); }

void SeenRows::write(ByteWriter& out) const { out.put_array(files_).put_array(hashes_); }

SeenRows SeenRows::read(ByteReader& in) {
  SeenRows rows;
  rows.files_ = in.get_array<std::vector<File>>();
  rows.hashes_ = in.get_array<std::vector<uint64_t>>();
  if (rows.hashes_.size() >= kMaxHashes) rows.limit_ = rows.hashes_.back();
  return rows;
}

std::string RowHistory::to_bytes() const {
  ByteWriter out;
  trained.write(out);
  parent.write(out);
  return out.take();
}

RowHistory RowHistory::from_bytes(std::string_view bytes) {
  ByteReader in(bytes);
  return {.trained = SeenRows::read(in), .parent = SeenRows::read(in)};
}

}  // namespace rectool
