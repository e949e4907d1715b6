#pragma once

#include <deque>

#include "core/base/log.h"
#include "core/base/recycler.h"
#include "core/data/batch.h"
#include "core/data/order/window_reader.h"
#include "kernels/thread_pool.h"

namespace rectool {

struct StreamOptions {
  size_t batch_size = 0;
  std::optional<uint64_t> shuffle_seed;
  uint64_t start = 0;  // how many records of the pass were used before
  // Other workers' records on either side of each batch. They are passed over.
  size_t before = 0;
  size_t after = 0;
  size_t first_position = 0;  // of the batch within its step, beyond `before`
  // If true, a batch has only those of its records that the dataset's index gives to this worker.
  bool reads_own_blocks = false;
};

// Gives how many batches a BatchStream has built beyond the one in use.
size_t count_batches_ahead(size_t records_per_step, size_t threads);

// One pass over a dataset. The batches depend only on the files and the options; the pool parses several ahead.
// Under `on_bad_row: fail`, a batch with a problem throws the first problem, in source order, of its window.
class BatchStream {
 public:
  BatchStream(DatasetPtr dataset, const StreamOptions& options, ThreadPool& pool);

  bool done() const { return ahead_.empty(); }
  // The batch is empty once the pass is done.
  Batch next();

  // Records used so far, from the start of the pass: the `start` from which another stream would go on.
  uint64_t position() const { return position_; }
  double progress() const { return progress_; }
  // Records on the other side of the holdout, in the windows used so far.
  uint64_t excluded() const { return done() ? excluded_ahead_ : excluded_; }
  // The first problem that was skipped, described.
  const std::string& first_problem() const { return first_problem_; }

 private:
  struct Pending {
    PoolJob<Batch> parsed;
    uint64_t position;
    uint64_t excluded;
    double progress;
  };

  bool has_records();
  std::span<const Record* const> take(size_t most);
  void pass_over(uint64_t count);
  size_t records_per_step() const { return options_.before + options_.batch_size + options_.after; }
  bool can_plan_at_once();
  void plan_batch();
  void plan_ahead();
  [[noreturn]] void fail(const Batch& batch) const;

  DatasetPtr dataset_;
  StreamOptions options_;
  ThreadPool& pool_;
  size_t batches_ahead_;
  Recycler<BatchContents> contents_;
  WindowReader windows_;
  std::shared_ptr<const Window> window_;
  double window_start_ = 0;  // as a share of the files
  size_t used_ = 0;          // of the window's records
  uint64_t planned_ = 0;
  uint64_t excluded_ahead_ = 0;
  std::deque<Pending> ahead_;

  uint64_t position_ = 0;
  double progress_ = 0;
  uint64_t excluded_ = 0;
  std::string first_problem_;
};

// Applies `max_bad_fraction` to the rows skipped out of `read`. A pass that is not `finished` is given some leeway.
bool too_many_skipped(const BadRowPolicy& policy, uint64_t skipped, uint64_t read, bool finished);
// `first` describes the first bad row, if it is known.
[[noreturn]] void fail_on_skipped(const BadRowPolicy& policy, uint64_t skipped, uint64_t read, std::string_view first);
void warn_of_skipped(Log& log, uint64_t skipped, uint64_t read, std::string_view first);

}  // namespace rectool
