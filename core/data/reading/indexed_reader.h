#pragma once

#include "core/data/dataset.h"
#include "core/data/reading/block_index.h"
#include "core/data/text/text_reader.h"

namespace rectool {

// Gives all the blocks of an indexed dataset in order. It reads this worker's own, and gives the others as counts.
class IndexedReader {
 public:
  explicit IndexedReader(DatasetPtr dataset);

  // Returns null at the end.
  std::shared_ptr<const Block> next();

 private:
  std::shared_ptr<Block> read_own(const BlockIndex::Extent& extent);

  DatasetPtr dataset_;
  ReadOptions options_;
  uint64_t total_records_ = 0;
  size_t extent_ = 0;
  // These count the records given: of all the files, of this one, and of this extent.
  uint64_t given_ = 0;
  uint64_t given_of_file_ = 0;
  uint64_t given_of_extent_ = 0;
  std::optional<TextReader> reader_;  // of this file, once it has an extent of our own
};

}  // namespace rectool
