#pragma once

#include "core/data/cache/cache_directory.h"
#include "core/data/dataset.h"

// The cache's copy of one data file:
//
//   stamp | a frame for each block | the index: each frame's length and checksum | the number of frames | its checksum
//
// The stamp is a hash of all that the rows depend on, and seeds every checksum. A frame is a block's place in the data
// file and then its records, as packed_layout.h describes them. The index lets any thread read any frame.
namespace rectool {

struct FrameEntry {
  uint64_t bytes = 0;
  uint64_t checksum = 0;
};

// Validates a block of text, and gives its frame.
std::string pack_frame(const Dataset& dataset, const Block& block);
// Finds the place and the records of a block whose `text` is a frame, and which has its source.
void unpack_frame(Block& block);

class CacheFileWriter {
 public:
  CacheFileWriter(std::unique_ptr<CacheDirectory::Draft> draft, uint64_t stamp)
      : draft_(std::move(draft)), stamp_(stamp) {}

  bool failed() const { return draft_->failed(); }
  void add(std::string_view frame);
  void commit();

 private:
  std::unique_ptr<CacheDirectory::Draft> draft_;
  uint64_t stamp_;
  std::vector<FrameEntry> index_;
};

// Any number of threads may read. Damage is an Error.
class CacheFileReader {
 public:
  CacheFileReader(File file, uint64_t stamp);

  size_t frames() const { return index_.size(); }
  void read(size_t frame, std::string& out) const;

 private:
  File file_;
  uint64_t stamp_;
  std::vector<FrameEntry> index_;
  std::vector<uint64_t> offsets_;  // by frame
};

}  // namespace rectool
