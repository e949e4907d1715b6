#pragma once

#include <deque>

#include "core/data/cache_directory.h"
#include "core/data/dataset.h"
#include "kernels/thread_pool.h"

namespace rectool {

// Gives the blocks that a RecordReader would: from a file's copy in the dataset's cache if that is current and sound,
// and otherwise from the text, making the copy on the way. Records that go through a copy come packed.
//
// A copy is a stamp and then a frame for each block, and an empty one. A frame is its length, a checksum that is
// seeded with the stamp and the frame's number, and the block. The stamp is a hash of all that the rows depend on.
class CachedReader {
 public:
  CachedReader(DatasetPtr dataset, ThreadPool& pool);

  // Null at the end.
  std::shared_ptr<const Block> next();

 private:
  bool open_file();
  void start_copy();
  std::shared_ptr<const Block> replay();
  std::shared_ptr<const Block> record();
  std::shared_ptr<const Block> next_text();
  std::shared_ptr<const Block> to_block(std::string frame) const;
  void write_frame(std::string_view frame);

  DatasetPtr dataset_;
  ThreadPool& pool_;
  uint64_t schema_hash_;
  std::vector<uint64_t> change_times_;  // from before any file is opened, so that no later version gets its stamp
  RecordReader reader_;
  std::shared_ptr<const Block> text_;  // read and not yet used; perhaps the next file's

  // The file being read.
  std::shared_ptr<const Block> first_;  // its first block of text, which knows its parser
  uint64_t key_ = 0;
  uint64_t stamp_ = 0;
  uint64_t frames_ = 0;   // read or written so far
  uint64_t records_ = 0;  // given so far
  std::optional<File> copy_;
  uint64_t offset_ = 0;
  std::unique_ptr<CacheDirectory::Draft> draft_;
  std::deque<std::future<std::string>> packing_;
};

}  // namespace rectool
