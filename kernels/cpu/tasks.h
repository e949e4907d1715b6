#pragma once

#include <algorithm>

#include "kernels/cpu/flush_denormals.h"
#include "kernels/matrix.h"
#include "kernels/thread_pool.h"

namespace rectool {

// Cuts an operation into tasks for the pool.
class Tasks {
 public:
  // A task is a few microseconds of work: long against the cost of handing it out, short enough to balance.
  static constexpr size_t kElements = 8192;

  // Each item costs `cost` elements.
  static size_t items_per_task(size_t cost) { return ceil_div(kElements, std::max<size_t>(cost, 1)); }
  // Two tasks must not write to one cache line.
  static size_t columns_per_task(size_t rows) {
    constexpr size_t kFourCacheLines = 64;
    return round_up(items_per_task(rows), kFourCacheLines);
  }

  explicit Tasks(ThreadPool& pool) : pool_(pool) {}

  size_t threads() const { return pool_.size(); }

  template <class Body>
  void run(size_t tasks, const Body& body) const {
    pool_.parallel_for(tasks, [&](size_t task) {
      const FlushDenormals flush;
      body(task);
    });
  }

  // Calls body(first, count) on ranges of items.
  template <class Body>
  void run_ranges(size_t items, size_t per_task, const Body& body) const {
    run(ceil_div(items, per_task),
        [&](size_t task) { body(task * per_task, std::min(per_task, items - task * per_task)); });
  }

 private:
  ThreadPool& pool_;
};

}  // namespace rectool
