#include "core/data/order/window_reader.h"

#include "core/data/order/shuffled_copy.h"
#include "core/data/reading/indexed_reader.h"
#include "core/data/reading/spread_sample.h"
#include "kernels/random.h"

namespace rectool {
namespace {

// Some consecutive records of a block.
struct BlockPart {
  const Block* block;
  size_t first;
  size_t end;
  bool is_filtered;  // whether it has only records of the dataset's split

  bool includes(const Dataset& dataset, size_t i) const {
    return is_filtered || dataset.includes(block->file, block->first_record + i);
  }
};

size_t count_included(const Dataset& dataset, const BlockPart& part) {
  if (part.is_filtered) return part.end - part.first;
  size_t count = 0;
  for (size_t i = part.first; i < part.end; ++i) count += part.includes(dataset, i) ? 1 : 0;
  return count;
}

// Gives the `count` records of the parts that are in the dataset's split, shuffled if there is a seed.
std::vector<const Record*> order_records(const Dataset& dataset, std::span<const BlockPart> parts, size_t count,
                                         std::optional<uint64_t> seed) {
  std::vector<const Record*> records;
  records.reserve(count);
  for (const BlockPart& part : parts) {
    for (size_t i = part.first; i < part.end; ++i) {
      if (part.includes(dataset, i)) records.push_back(part.block->records.empty() ? nullptr : &part.block->records[i]);
    }
  }
  if (!seed) return records;
  Random random(*seed);
  for (size_t i = records.size(); i > 1; --i) std::swap(records[i - 1], records[random.below(i)]);
  return records;
}

}  // namespace

WindowReader::WindowReader(DatasetPtr dataset, std::optional<uint64_t> shuffle_seed, ThreadPool& pool,
                           bool reads_own_blocks)
    : dataset_(std::move(dataset)),
      shuffle_seed_(shuffle_seed),
      pool_(pool),
      reads_own_blocks_(reads_own_blocks),
      thread_(pool.start_reader([this](const std::stop_token& stop) { read_windows(stop); })) {}

Window WindowReader::next() {
  read_ahead(1);
  std::unique_lock lock(mutex_);
  constexpr std::chrono::milliseconds kPollInterval{100};
  while (!changed_.wait_for(lock, kPollInterval, [&] { return !ready_.empty() || failure_; })) check_wait();
  if (ready_.empty()) std::rethrow_exception(failure_);
  PoolJob<Window> ordered = std::move(ready_.front().ordered);
  ready_.pop_front();
  --wanted_;
  lock.unlock();
  return pool_.await(std::move(ordered));
}

void WindowReader::read_ahead(size_t windows) {
  const std::lock_guard lock(mutex_);
  if (windows <= wanted_) return;
  wanted_ = windows;
  changed_.notify_all();
}

bool WindowReader::has_ready(size_t records) {
  const std::lock_guard lock(mutex_);
  size_t ready = 0;
  for (const ReadWindow& window : ready_) ready += window.records;
  return ready >= records || (!ready_.empty() && ready_.back().last);
}

void WindowReader::read_windows(const std::stop_token& stop) {
  try {
    const BlockSource next_block = open_blocks(stop);
    for (bool last = false; !last;) {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, stop, [&] { return ready_.size() < wanted_; });
      lock.unlock();
      ReadWindow window = read_window(next_block, stop);
      if (stop.stop_requested()) return;
      last = window.last;
      lock.lock();
      ready_.push_back(std::move(window));
      changed_.notify_all();
    }
  } catch (...) {
    const std::lock_guard lock(mutex_);
    failure_ = std::current_exception();
    changed_.notify_all();
  }
}

WindowReader::BlockSource WindowReader::open_blocks(const std::stop_token& stop) const {
  if (reads_own_blocks_) return [reader = std::make_shared<IndexedReader>(dataset_)] { return reader->next(); };
  if (reads_copy())
    return [pass = ShuffledCopy::Pass(*dataset_->shuffled, *shuffle_seed_)]() mutable { return pass.next(); };
  if (const std::shared_ptr<const SpreadSample>& sample = dataset_->sample) {
    return [sample, run = size_t{0}]() mutable {
      return run < sample->runs.size() ? std::shared_ptr<const Block>(sample, &sample->runs[run++]) : nullptr;
    };
  }
  return [dataset = dataset_, reader = std::make_shared<CachedReader>(dataset_, pool_, stop)] {
    std::shared_ptr<const Block> block = reader->next();
    if (block && block->first_record == 0) dataset->columns.require_in(*block->source);
    return block;
  };
}

WindowReader::ReadWindow WindowReader::read_window(const BlockSource& next_block, const std::stop_token& stop) {
  Window window{.excluded = reads_copy() && windows_read_ == 0 ? dataset_->shuffled->excluded() : 0};
  std::vector<BlockPart> parts;
  size_t records = 0;
  // Format 1 counted only the split's own records, and ended its windows with whole blocks.
  const bool is_format_1 = dataset_->keeps_format_1_windows;
  for (size_t counted = 0, bytes = 0; counted < Window::kRecords && bytes < Window::kBytes && !stop.stop_requested();) {
    if (!block_ || used_ == block_->size()) {
      block_ = next_block();
      used_ = 0;
    }
    window.last = block_ == nullptr;
    window.progress = window.last ? 1 : block_->progress;
    if (window.last) break;
    const size_t count = std::min(block_->size() - used_, is_format_1 ? SIZE_MAX : Window::kRecords - counted);
    parts.push_back({block_.get(), used_, used_ + count, reads_copy() || dataset_->split == Split::kAll});
    const size_t included = count_included(*dataset_, parts.back());
    used_ += count;
    records += included;
    counted += is_format_1 ? included : count;
    window.excluded += count - included;
    bytes += block_->text_bytes;
    window.blocks.push_back(block_);
  }
  const bool last = window.last;
  const std::optional<uint64_t> seed =
      shuffle_seed_ ? std::optional(substream(*shuffle_seed_, windows_read_++)) : std::nullopt;
  auto order = [dataset = dataset_, unordered = std::move(window), parts = std::move(parts), records, seed]() mutable {
    unordered.records = order_records(*dataset, parts, records, seed);
    return std::move(unordered);
  };
  return {pool_.submit(std::move(order)), records, last};
}

uint64_t count_records(const DatasetPtr& dataset, ThreadPool& pool) {
  WindowReader windows(dataset, std::nullopt, pool);
  for (uint64_t count = 0;;) {
    const Window window = windows.next();
    count += window.records.size();
    if (window.last) return count;
  }
}

}  // namespace rectool
