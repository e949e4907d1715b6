#pragma once

#include <future>

#include "core/data/cached_reader.h"

namespace rectool {

// The records that are shuffled together. Its size depends on the data alone.
struct Window {
  static constexpr size_t kRecords = 65536;
  static constexpr size_t kBytes = size_t{128} << 20;

  std::vector<std::shared_ptr<const Block>> blocks;
  std::vector<Record> records;  // of the dataset's split, in the order of use
  uint64_t excluded = 0;        // records on the other side of the holdout
  double progress = 0;          // the share of the files read by its end
  bool last = false;
};

// Cuts a dataset into windows, reading and decompressing them on a thread of its own.
class WindowReader {
 public:
  WindowReader(DatasetPtr dataset, std::optional<uint64_t> shuffle_seed, ThreadPool& pool);

  // Neither is to be called after the last window.
  Window next();
  // Starts on the next window. Calling it only once the one before is let go keeps two in memory, not three.
  void read_ahead();

 private:
  Window read();

  DatasetPtr dataset_;
  std::optional<uint64_t> shuffle_seed_;
  CachedReader reader_;
  uint64_t windows_ = 0;
  std::future<Window> ahead_;  // last, so that its thread ends before the rest is destroyed
};

// The number of records in the dataset's split. Reads all of it.
uint64_t count_records(const DatasetPtr& dataset, ThreadPool& pool);

}  // namespace rectool
