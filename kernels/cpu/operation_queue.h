#pragma once

#include <hwy/aligned_allocator.h>

#include <memory_resource>
#include <span>

#include "kernels/cpu/tasks.h"

namespace rectool {

// The memory that an operation reads or writes.
struct Footprint {
  ConstMatrix matrix;
  bool is_written = false;
  bool by_row = false;  // True if the operation's row r touches only the matrix's row r.
};

inline Footprint reads_rows(ConstMatrix matrix) { return {matrix, false, true}; }
inline Footprint writes_rows(ConstMatrix matrix) { return {matrix, true, true}; }
inline Footprint reads_all(ConstMatrix matrix) { return {matrix, false, false}; }
inline Footprint writes_all(ConstMatrix matrix) { return {matrix, true, false}; }

// Collects the operations of a pass, and runs them in as few loops of the pool as their footprints allow.
//
// Most operations of a network treat each row alone. A thread takes a block of rows through all of those at once, so
// the rows stay in its cache, and no thread waits for another between two layers. An operation that needs all the rows,
// such as a weight's gradient, goes in the next loop. Each value is computed as it would be without the queue.
class OperationQueue {
 public:
  using Footprints = std::initializer_list<Footprint>;

  // Blocks of rows are multiples of this, so that two threads do not write to one cache line of a column.
  static constexpr size_t kMinRows = 16;

  explicit OperationQueue(Tasks tasks) : tasks_(tasks) {}

  size_t threads() const { return tasks_.threads(); }

  // What is added during `add_all` has run when the outermost of these calls returns. Anything else runs at once.
  template <class AddAll>
  void collect(const AddAll& add_all) {
    ++depth_;
    try {
      add_all();
      if (depth_ == 1) run();
    } catch (...) {
      clear();
      leave();
      throw;
    }
    leave();
  }

  // Both have body(first, count) called on ranges, and keep a copy of it. A row costs `cost` elements, and it is
  // cheaper in blocks of `best_block` rows or more.
  template <class Body>
  void add_rows(size_t rows, size_t cost, Footprints footprints, const Body& body, size_t best_block = kMinRows) {
    add({.items = rows, .per_task = best_block, .cost = cost, .by_row = true, .body = keep_body(body)}, footprints);
  }
  template <class Body>
  void add_ranges(size_t items, size_t per_task, Footprints footprints, const Body& body) {
    add({.items = items, .per_task = per_task, .body = keep_body(body)}, footprints);
  }

  // These two give memory that lasts until the outermost `collect` returns.
  template <class T>
  std::span<T> allocate(size_t count) {
    static_assert(std::is_trivially_destructible_v<T>);
    return {std::pmr::polymorphic_allocator<T>(&arena_).allocate(count), count};
  }
  float* scratch(size_t floats);

  // Runs all that has been added. If there is nothing, any number of threads may call it.
  void run();

 private:
  struct Body {
    const void* object;
    void (*call)(const void* object, size_t first, size_t count);
  };

  struct Operation {
    size_t items = 0;
    size_t per_task = 0;
    size_t cost = 0;
    bool by_row = false;
    Body body{};
    size_t loop = 0;
  };

  // A footprint as a range of addresses.
  struct Region {
    uintptr_t first;
    uintptr_t end;
    size_t row_bytes;
    size_t stride_bytes;
    size_t rows;  // It is 0 unless the region is used by row.
    size_t loop;

    bool has_same_rows_as(const Region& other) const;
  };

  // Operations whose ranges are the same tasks of a loop.
  struct Chain {
    std::span<const Operation* const> operations;
    size_t per_task;
    size_t first_task;
  };

  struct Scratch {
    hwy::AlignedFreeUniquePtr<float[]> memory;
    size_t floats = 0;
  };

  template <class Callable>
  Body keep_body(const Callable& callable) {
    return {
        std::construct_at(allocate<Callable>(1).data(), callable),
        [](const void* object, size_t first, size_t count) { (*static_cast<const Callable*>(object))(first, count); }};
  }

  void add(Operation operation, Footprints footprints);
  static size_t first_loop_after(std::span<const Region> earlier, const Region& region);
  size_t rows_per_task(std::span<const Operation* const> chain) const;
  void run_loop(std::span<const Operation* const> operations);
  void clear();
  void leave();

  Tasks tasks_;
  size_t depth_ = 0;  // of calls to `collect`
  std::vector<Operation> operations_;
  std::vector<Region> read_;
  std::vector<Region> written_;
  std::vector<const Operation*> order_;
  std::vector<Chain> chains_;
  std::vector<Scratch> scratch_;
  size_t scratch_in_use_ = 0;
  std::vector<std::byte> arena_start_ = std::vector<std::byte>(size_t{64} << 10);
  std::pmr::monotonic_buffer_resource arena_{arena_start_.data(), arena_start_.size()};
};

}  // namespace rectool
