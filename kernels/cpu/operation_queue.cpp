#include "kernels/cpu/operation_queue.h"

#include <tuple>

namespace rectool {
namespace {

// Each operation is compared with all those before it, so their number must be bounded.
constexpr size_t kMaxOperations = 192;
constexpr size_t kBlocksPerThread = 2;

}  // namespace

// Row r of one then meets no other row of the other.
bool OperationQueue::Region::has_same_rows_as(const Region& other) const {
  const size_t width = std::max(first + row_bytes, other.first + other.row_bytes) - std::min(first, other.first);
  return rows > 0 && rows == other.rows && stride_bytes == other.stride_bytes && width <= stride_bytes;
}

size_t OperationQueue::first_loop_after(std::span<const Region> earlier, const Region& region) {
  size_t loop = 0;
  for (const Region& other : earlier) {
    const bool overlaps = std::max(region.first, other.first) < std::min(region.end, other.end);
    if (overlaps) loop = std::max(loop, region.has_same_rows_as(other) ? other.loop : other.loop + 1);
  }
  return loop;
}

void OperationQueue::add(Operation operation, Footprints footprints) {
  const auto region_of = [&](const Footprint& footprint) {
    const ConstMatrix matrix = footprint.matrix;
    const auto first = reinterpret_cast<uintptr_t>(matrix.data);
    const size_t floats =
        matrix.data == nullptr || matrix.rows == 0 ? 0 : (matrix.rows - 1) * matrix.stride + matrix.cols;
    // A matrix with other rows than the operation's is one that it repeats for each of them.
    const bool by_row = operation.by_row && footprint.by_row && matrix.rows == operation.items;
    return Region{.first = first,
                  .end = first + floats * sizeof(float),
                  .row_bytes = matrix.cols * sizeof(float),
                  .stride_bytes = matrix.stride * sizeof(float),
                  .rows = by_row ? matrix.rows : 0,
                  .loop = operation.loop};
  };
  collect([&] {
    if (operation.items == 0) return;
    for (const Footprint& footprint : footprints) {
      const Region region = region_of(footprint);
      operation.loop = std::max(operation.loop, first_loop_after(written_, region));
      if (footprint.is_written) operation.loop = std::max(operation.loop, first_loop_after(read_, region));
    }
    for (const Footprint& footprint : footprints)
      (footprint.is_written ? written_ : read_).push_back(region_of(footprint));
    operations_.push_back(operation);
    if (operations_.size() == kMaxOperations) run();
  });
}

float* OperationQueue::scratch(size_t floats) {
  if (scratch_in_use_ == scratch_.size()) scratch_.emplace_back();
  Scratch& next = scratch_[scratch_in_use_];
  ++scratch_in_use_;
  if (floats > next.floats) {
    const size_t capacity = next.floats == 0 ? floats : floats + floats / 4;
    next = {hwy::AllocateAligned<float>(capacity), capacity};
    if (!next.memory) throw std::bad_alloc();
  }
  return next.memory.get();
}

void OperationQueue::run() {
  if (operations_.empty()) return;
  order_.clear();
  for (const Operation& operation : operations_) order_.push_back(&operation);
  // Within a loop, the operations on the same rows come together, and in the order in which they were added.
  std::ranges::sort(order_, {}, [](const Operation* each) {
    return std::tuple(each->loop, each->by_row ? each->items : SIZE_MAX, each);
  });
  for (auto first = order_.begin(); first != order_.end();) {
    const auto end =
        std::find_if(first, order_.end(), [&](const Operation* each) { return each->loop != (*first)->loop; });
    run_loop({first, end});
    first = end;
  }
  clear();
}

size_t OperationQueue::rows_per_task(std::span<const Operation* const> chain) const {
  size_t cost = 0;
  size_t best_block = 0;
  for (const Operation* operation : chain) {
    cost += operation->cost;
    best_block = std::max(best_block, operation->per_task);
  }
  const size_t rows = chain.front()->items;
  const size_t balanced = threads() == 1 ? rows : rows / (kBlocksPerThread * threads());
  return round_up(std::max(Tasks::items_per_task(cost), std::min(best_block, balanced)), kMinRows);
}

void OperationQueue::run_loop(std::span<const Operation* const> operations) {
  chains_.clear();
  size_t tasks = 0;
  while (!operations.empty()) {
    const Operation& head = *operations.front();
    size_t length = 1;
    while (length < operations.size() && operations[length]->by_row && operations[length]->items == head.items)
      ++length;
    const std::span<const Operation* const> chain = operations.first(length);
    chains_.push_back({chain, head.by_row ? rows_per_task(chain) : head.per_task, tasks});
    tasks += ceil_div(head.items, chains_.back().per_task);
    operations = operations.subspan(length);
  }
  tasks_.run(tasks, [&](size_t task) {
    const Chain& chain = *std::prev(std::ranges::upper_bound(chains_, task, {}, &Chain::first_task));
    const size_t first = (task - chain.first_task) * chain.per_task;
    const size_t count = std::min(chain.per_task, chain.operations.front()->items - first);
    for (const Operation* operation : chain.operations) operation->body.call(operation->body.object, first, count);
  });
}

void OperationQueue::clear() {
  operations_.clear();
  read_.clear();
  written_.clear();
}

void OperationQueue::leave() {
  --depth_;
  if (depth_ > 0) return;
  scratch_in_use_ = 0;
  arena_.release();
}

}  // namespace rectool
