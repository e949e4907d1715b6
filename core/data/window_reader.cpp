#include "core/data/window_reader.h"

#include "kernels/random.h"

namespace rectool {

WindowReader::WindowReader(DatasetPtr dataset, std::optional<uint64_t> shuffle_seed, ThreadPool& pool)
    : dataset_(std::move(dataset)),
      shuffle_seed_(shuffle_seed),
      reader_(dataset_, pool),
      thread_(pool.start_reader([this](const std::stop_token& stop) { read_windows(stop); })) {}

Window WindowReader::next() {
  read_ahead(1);
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return !ready_.empty() || failure_; });
  if (ready_.empty()) std::rethrow_exception(failure_);
  Window window = std::move(ready_.front());
  ready_.pop_front();
  --wanted_;
  return window;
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
  for (const Window& window : ready_) ready += window.records.size();
  return ready >= records || (!ready_.empty() && ready_.back().last);
}

void WindowReader::read_windows(const std::stop_token& stop) {
  try {
    for (bool last = false; !last;) {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, stop, [&] { return ready_.size() < wanted_; });
      lock.unlock();
      Window window = read_window(stop);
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

Window WindowReader::read_window(const std::stop_token& stop) {
  Window window;
  window.records.reserve(Window::kRecords + Window::kRecords / 8);
  for (size_t bytes = 0;
       window.records.size() < Window::kRecords && bytes < Window::kBytes && !stop.stop_requested();) {
    std::shared_ptr<const Block> block = reader_.next();
    window.last = block == nullptr;
    window.progress = window.last ? 1 : block->progress;
    if (window.last) break;
    if (block->first_record == 0) dataset_->columns.require_in(*block->source);
    for (size_t i = 0; i < block->records.size(); ++i) {
      if (dataset_->includes(block->file, block->first_record + i)) {
        window.records.push_back(&block->records[i]);
      } else {
        ++window.excluded;
      }
    }
    bytes += block->text_bytes;
    window.blocks.push_back(std::move(block));
  }
  if (shuffle_seed_) {
    Random random(substream(*shuffle_seed_, windows_read_++));
    for (size_t i = window.records.size(); i > 1; --i)
      std::swap(window.records[i - 1], window.records[random.below(i)]);
  }
  return window;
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
