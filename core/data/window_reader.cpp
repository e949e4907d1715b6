#include "core/data/window_reader.h"

#include "kernels/random.h"

namespace rectool {

WindowReader::WindowReader(DatasetPtr dataset, std::optional<uint64_t> shuffle_seed, ThreadPool& pool)
    : dataset_(std::move(dataset)), shuffle_seed_(shuffle_seed), reader_(dataset_, pool) {}

Window WindowReader::next() {
  read_ahead();
  return ahead_.get();
}

void WindowReader::read_ahead() {
  if (!ahead_.valid()) ahead_ = std::async(std::launch::async, [this] { return read(); });
}

Window WindowReader::read() {
  Window window;
  for (size_t bytes = 0; window.records.size() < Window::kRecords && bytes < Window::kBytes;) {
    std::shared_ptr<const Block> block = reader_.next();
    window.last = block == nullptr;
    window.progress = window.last ? 1 : block->progress;
    if (window.last) break;
    if (block->first_record == 0) dataset_->columns.require_in(*block->source);
    for (size_t i = 0; i < block->records.size(); ++i) {
      if (dataset_->includes(block->file, block->first_record + i)) {
        window.records.push_back(block->records[i]);
      } else {
        ++window.excluded;
      }
    }
    bytes += block->text_bytes;
    window.blocks.push_back(std::move(block));
  }
  if (shuffle_seed_) {
    Random random(substream(*shuffle_seed_, windows_++));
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
