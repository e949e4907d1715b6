#pragma once

#include <optional>
#include <vector>

#include "core/data/files/data_file.h"
#include "core/data/reading/read_options.h"

namespace rectool {

// Where the records of some plain text files are, so that each worker can read its own and count the others'. The
// workers make it together: each scans an equal share of the bytes, and their findings are joined.
struct BlockIndex {
  // Consecutive records of one file.
  struct Extent {
    uint64_t file = 0;
    uint64_t offset = 0;
    uint64_t line = 0;
    uint64_t records = 0;
    uint64_t end = 0;  // the offset of the next record, or the file's size
  };

  // Workers take the extents in turn, by the number of their middle record among all.
  bool is_own(uint64_t records_before, const Extent& extent) const {
    return (records_before + extent.records / 2) / records_per_extent % workers == rank;
  }

  size_t rank = 0;
  size_t workers = 1;
  uint64_t records_per_extent = 1;
  std::vector<Extent> extents;
};

// What a worker has found in a stretch of one file. It has the records that start there. Its lines are counted from
// wherever it began.
struct ScannedStretch {
  struct Summary {
    uint64_t file = 0;
    uint64_t first = 0;
    uint64_t hash = 0;  // of its bytes, as a PiecewiseHash
    // These are of the first record after the stretch, where the next must begin.
    uint64_t next_offset = 0;
    uint64_t next_line = 0;
  };

  Summary summary;
  std::vector<BlockIndex::Extent> extents;
};

// Scans this worker's share. It gives nothing if some file is not plain text, or has a fault that reading will report.
std::optional<std::vector<ScannedStretch>> scan_share(const DataFiles& files, ReadOptions options,
                                                      const BlockIndex& shape);

// Takes the stretches of all workers, in order. It gives nothing if two do not meet, as when one began inside a quoted
// field.
std::optional<std::vector<BlockIndex::Extent>> join_stretches(const DataFiles& files,
                                                              std::span<const ScannedStretch> stretches);

}  // namespace rectool
