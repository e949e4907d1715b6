#include "core/data/batch_stream.h"

#include <cmath>

#include "core/data/batch_builder.h"

namespace rectool {
namespace {

// Early in a pass, a few bad rows in a row are a large share of few.
constexpr uint64_t kLeewayRows = 100'000;

std::string first_of(std::string_view first) { return first.empty() ? "" : fmt::format("; the first is\n{}", first); }

}  // namespace

BatchStream::BatchStream(DatasetPtr dataset, const StreamOptions& options, ThreadPool& pool)
    : dataset_(std::move(dataset)), options_(options), pool_(pool), windows_(dataset_, options.shuffle_seed, pool) {
  pass_over(options.start);
  position_ = planned_;
  plan_ahead();
}

bool BatchStream::has_records() {
  while (!window_ || used_ == window_->records.size()) {
    if (window_ && window_->last) return false;
    window_start_ = window_ ? window_->progress : 0;
    window_ = std::make_shared<const Window>(windows_.next());
    used_ = 0;
    excluded_ahead_ += window_->excluded;
  }
  return true;
}

// From the current window, which must have some left.
std::span<const Record> BatchStream::take(size_t most) {
  const std::span<const Record> taken =
      std::span(window_->records).subspan(used_, std::min(most, window_->records.size() - used_));
  used_ += taken.size();
  planned_ += taken.size();
  if (!window_->last && used_ > window_->records.size() / 8) windows_.read_ahead();
  return taken;
}

void BatchStream::pass_over(uint64_t count) {
  while (count > 0 && has_records()) count -= take(count).size();
}

void BatchStream::plan_ahead() {
  while (ahead_.size() < 4 * pool_.size() && has_records()) {
    std::vector<Record> records;
    std::vector<std::shared_ptr<const Window>> windows;
    pass_over(options_.before);
    while (records.size() < options_.batch_size && has_records()) {
      const std::span<const Record> taken = take(options_.batch_size - records.size());
      records.insert(records.end(), taken.begin(), taken.end());
      windows.push_back(window_);
    }
    pass_over(options_.after);
    const double within =
        static_cast<double>(used_) / static_cast<double>(std::max<size_t>(window_->records.size(), 1));
    auto parse = [dataset = dataset_, first = options_.before + options_.first_position, records = std::move(records),
                  windows = std::move(windows)]() mutable {
      return BatchBuilder::build(*dataset, std::move(records), first, std::move(windows));
    };
    Pending& pending = ahead_.emplace_back();
    pending.parsed = pool_.submit(std::move(parse));
    pending.position = planned_;
    pending.excluded = excluded_ahead_;
    pending.progress = std::lerp(window_start_, window_->progress, within);
  }
}

const Batch* BatchStream::peek() {
  if (done()) return nullptr;
  Pending& pending = ahead_.front();
  if (!pending.batch) pending.batch = pool_.await(std::move(pending.parsed));
  return &*pending.batch;
}

Batch BatchStream::next() {
  if (peek() == nullptr) return BatchBuilder::build(*dataset_, {});
  Batch batch = std::move(*ahead_.front().batch);
  position_ = ahead_.front().position;
  excluded_ = ahead_.front().excluded;
  progress_ = ahead_.front().progress;
  ahead_.pop_front();
  if (!batch->problems.empty()) {
    if (!dataset_->bad_rows.skip) fail(batch);
    if (first_problem_.empty()) first_problem_ = batch->problems.front().describe();
  }

  plan_ahead();
  return batch;
}

// Shuffling met some bad row; the user is better served by the first.
void BatchStream::fail(const Batch& batch) const {
  for (const auto& window : batch->windows) {
    for (const auto& block : window->blocks) {
      const Batch in_order = BatchBuilder::build(*dataset_, block->records);
      if (!in_order->problems.empty()) throw DataError("{}", in_order->problems.front().describe());
    }
  }
  throw DataError("{}", batch->problems.front().describe());
}

bool too_many_skipped(const BadRowPolicy& policy, uint64_t skipped, uint64_t read, bool finished) {
  return static_cast<double>(skipped) >
         policy.max_fraction * static_cast<double>(finished ? read : std::max(read, kLeewayRows));
}

void warn_of_skipped(Log& log, uint64_t skipped, uint64_t read, std::string_view first) {
  if (skipped > 0)
    log.warn("rows_skipped", "skipped {} of {}{}", with_commas(skipped), count_of(read, "row"), first_of(first));
}

}  // namespace rectool
