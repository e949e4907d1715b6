#include "core/data/order/window_reader.h"

#include "kernels/random.h"

namespace rectool {
namespace {

size_t count_included(const Dataset& dataset, const Block& block) {
  if (dataset.split == Split::kAll) return block.records.size();
  size_t count = 0;
  for (size_t i = 0; i < block.records.size(); ++i)
    count += dataset.includes(block.file, block.first_record + i) ? 1 : 0;
  return count;
}

// The `count` records of the blocks that are in the dataset's split, shuffled if there is a seed.
std::vector<const Record*> order_records(const Dataset& dataset, std::span<const std::shared_ptr<const Block>> blocks,
                                         size_t count, std::optional<uint64_t> seed) {
  std::vector<const Record*> records;
  records.reserve(count);
  for (const std::shared_ptr<const Block>& block : blocks) {
    for (size_t i = 0; i < block->records.size(); ++i) {
      if (dataset.includes(block->file, block->first_record + i)) records.push_back(&block->records[i]);
    }
  }
  if (!seed) return records;
  Random random(*seed);
  for (size_t i = records.size(); i > 1; --i) std::swap(records[i - 1], records[random.below(i)]);
  return records;
}

}  // namespace

WindowReader::WindowReader(DatasetPtr dataset, std::optional<uint64_t> shuffle_seed, ThreadPool& pool)
    : dataset_(std::move(dataset)),
      shuffle_seed_(shuffle_seed),
      pool_(pool),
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
    CachedReader reader(dataset_, pool_, stop);
    for (bool last = false; !last;) {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, stop, [&] { return ready_.size() < wanted_; });
      lock.unlock();
      ReadWindow window = read_window(reader, stop);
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

WindowReader::ReadWindow WindowReader::read_window(CachedReader& reader, const std::stop_token& stop) {
  Window window;
  size_t records = 0;
  for (size_t bytes = 0; records < Window::kRecords && bytes < Window::kBytes && !stop.stop_requested();) {
    std::shared_ptr<const Block> block = reader.next();
    window.last = block == nullptr;
    window.progress = window.last ? 1 : block->progress;
    if (window.last) break;
    if (block->first_record == 0) dataset_->columns.require_in(*block->source);
    const size_t included = count_included(*dataset_, *block);
    records += included;
    window.excluded += block->records.size() - included;
    bytes += block->text_bytes;
    window.blocks.push_back(std::move(block));
  }
  const bool last = window.last;
  const std::optional<uint64_t> seed =
      shuffle_seed_ ? std::optional(substream(*shuffle_seed_, windows_read_++)) : std::nullopt;
  auto order = [dataset = dataset_, unordered = std::move(window), records, seed]() mutable {
    unordered.records = order_records(*dataset, unordered.blocks, records, seed);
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
