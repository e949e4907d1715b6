#pragma once

#include <deque>

#include "core/data/dataset.h"
#include "core/data/reading/record_reader.h"
#include "kernels/thread_pool.h"

namespace rectool {

// Gives the blocks that a RecordReader would. Those of Parquet are read a few ahead, and packed by the pool.
class BlockReader {
 public:
  BlockReader(DatasetPtr dataset, ThreadPool& pool, const std::stop_token& stop)
      : dataset_(std::move(dataset)), pool_(pool), reader_(dataset_->files, dataset_->reading, stop) {}

  // Returns null at the end.
  std::shared_ptr<const Block> next();
  void skip_rest_of(size_t file);
  double share_of(uint64_t bytes) const { return reader_.share_of(bytes); }

 private:
  struct Ahead {
    std::shared_ptr<Block> block;  // It is null at the end.
    PoolJob<void> packing;
  };

  DatasetPtr dataset_;
  ThreadPool& pool_;
  RecordReader reader_;
  std::deque<Ahead> ahead_;
};

}  // namespace rectool
