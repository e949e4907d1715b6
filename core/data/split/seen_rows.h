#pragma once

#include <span>
#include <vector>

#include "core/base/bytes.h"
#include "core/data/files/data_file.h"

namespace rectool {

// What a model has been trained on, in bounded space, so that a run that continues it can validate on other rows. It
// knows whole files by their digests, and rows that come again in other files by a sample of their hashes.
class SeenRows {
 public:
  static constexpr size_t kMaxHashes = 32'768;

  struct File {
    uint64_t id = 0;
    uint64_t holdout = 0;  // the signature of the holdout that spared some of its rows, or 0
    // For a run of format 1, these two say which rows it spared.
    uint64_t format_1_place = 0;
    double format_1_share = 0;
  };

  static uint64_t id_of(const FileDigest& file);

  const std::vector<File>& files() const { return files_; }
  // Returns null for a file that was never trained on.
  const File* find_file(uint64_t id) const;
  // They replace any earlier entries for those files.
  void add_files(std::span<const File> files);

  // Only the smallest hashes are kept, so the result does not depend on the order in which they come.
  void add_hashes(std::span<const uint64_t> hashes);
  void merge(const SeenRows& other);
  // Gives one that knows the same files, and no rows. Rows that come again are hashed again.
  SeenRows only_files() const {
    SeenRows rows;
    rows.files_ = files_;
    return rows;
  }
  // It must be called before any of the functions below.
  void sort();

  // Says whether it would have kept that hash.
  bool covers(uint64_t hash) const { return hash <= limit_; }
  bool contains(uint64_t hash) const;
  void write(ByteWriter& out) const;
  static SeenRows read(ByteReader& in);

 private:
  std::vector<File> files_;  // in the order of their ids
  std::vector<uint64_t> hashes_;
  uint64_t limit_ = UINT64_MAX;
};

// A checkpoint has both, since a resume must choose the holdout again as the run's start did.
struct RowHistory {
  SeenRows trained;  // The files include those of all earlier runs.
  SeenRows parent;

  std::string to_bytes() const;
  static RowHistory from_bytes(std::string_view bytes);
};

}  // namespace rectool
