#pragma once

#include <deque>

#include "core/base/error.h"
#include "core/base/recycler.h"
#include "core/data/cache/cache_file.h"
#include "core/data/reading/block_reader.h"
#include "kernels/thread_pool.h"

namespace rectool {

// Gives the blocks that a BlockReader would: from a file's copy in the dataset's cache if that is current and sound,
// and otherwise from the text, making the copy on the way. Records that go through a copy come packed.
// The pool packs, reads and checks the blocks, so the calling thread does nothing for each record.
class CachedReader {
 public:
  CachedReader(DatasetPtr dataset, ThreadPool& pool, const std::stop_token& stop);

  // Returns null at the end.
  std::shared_ptr<const Block> next();

 private:
  using Blocks = std::deque<std::shared_ptr<const Block>>;

  bool open_file();
  void start_copy();
  void warn_of_damage(const Error& error) const;
  void load_ahead();
  std::shared_ptr<const Block> replay();
  std::shared_ptr<const Block> record();
  std::shared_ptr<const Block> next_text();
  // Gives a function, for any thread, that turns a block whose text is a frame of this file into one with its records.
  auto frame_decoder() const;

  DatasetPtr dataset_;
  ThreadPool& pool_;
  uint64_t schema_hash_;
  BlockReader reader_;
  std::shared_ptr<const Block> text_;  // read and not yet used; perhaps the next file's
  Recycler<Block> blocks_;

  // The file being read.
  std::shared_ptr<const Block> first_;  // its first block of text, which knows its parser
  uint64_t key_ = 0;
  uint64_t stamp_ = 0;
  uint64_t records_ = 0;  // given so far

  // While its copy is read.
  std::shared_ptr<const CacheFileReader> copy_;
  size_t frames_requested_ = 0;
  std::deque<PoolJob<Blocks>> loading_;
  Blocks loaded_;

  // While its copy is made.
  std::optional<CacheFileWriter> draft_;
  std::deque<PoolJob<std::shared_ptr<const Block>>> packing_;
};

}  // namespace rectool
