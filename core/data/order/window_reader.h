#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>

#include "core/data/cache/cached_reader.h"

namespace rectool {

// The records that are shuffled together. It ends after so many records of the files, whichever side of the holdout
// they are on. So it does not depend on their format, unless its bytes end it sooner.
struct Window {
  static constexpr size_t kRecords = 65536;
  static constexpr size_t kBytes = size_t{128} << 20;

  std::vector<std::shared_ptr<const Block>> blocks;
  // They are of the dataset's split, in the order of use. Those that another worker reads are null.
  std::vector<const Record*> records;
  uint64_t excluded = 0;  // records on the other side of the holdout
  double progress = 0;    // the share of the files read by its end
  bool last = false;
};

// Cuts a dataset into windows on a thread of its own, which reads only as far ahead as it is told to. The pool shuffles
// them.
class WindowReader {
 public:
  WindowReader(DatasetPtr dataset, std::optional<uint64_t> shuffle_seed, ThreadPool& pool,
               bool reads_own_blocks = false);

  // Waits for the window, and throws whatever kept it from being read, or WaitInterrupted. It is not to be called after
  // the last one.
  Window next();
  // Has that many windows read beyond those that `next` has given.
  void read_ahead(size_t windows);
  // Whether `next` can give so many more records, or the last window, without waiting for the files or throwing.
  bool has_ready(size_t records);

 private:
  // It returns null at the end.
  using BlockSource = std::function<std::shared_ptr<const Block>()>;

  // A window whose blocks have been read.
  struct ReadWindow {
    PoolJob<Window> ordered;
    size_t records = 0;
    bool last = false;
  };

  void read_windows(const std::stop_token& stop);
  ReadWindow read_window(const BlockSource& next_block, const std::stop_token& stop);
  BlockSource open_blocks(const std::stop_token& stop) const;
  bool reads_copy() const { return dataset_->shuffled && shuffle_seed_; }

  DatasetPtr dataset_;
  std::optional<uint64_t> shuffle_seed_;
  ThreadPool& pool_;
  bool reads_own_blocks_;
  uint64_t windows_read_ = 0;
  std::shared_ptr<const Block> block_;  // the one being cut into windows
  size_t used_ = 0;                     // of its records

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<ReadWindow> ready_;
  size_t wanted_ = 0;           // windows, counting those that are ready
  std::exception_ptr failure_;  // in the window after those that are ready
  std::jthread thread_;         // last, so that it ends before the rest is destroyed
};

// The number of records in the dataset's split. Reads all of it.
uint64_t count_records(const DatasetPtr& dataset, ThreadPool& pool);

}  // namespace rectool
