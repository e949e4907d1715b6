#include "core/data/batch_stream.h"

#include <cmath>

#include "core/data/batch_builder.h"
#include "kernels/prefetch.h"

namespace rectool {
namespace {

// Early in a pass, a few bad rows in a row are a large share of few.
constexpr uint64_t kLeewayRows = 100'000;

// Each thread should have a few batches to build, but the look-ahead of large batches is bounded by its memory.
constexpr size_t kBatchesPerThread = 4;
constexpr size_t kMaxRecordsAhead = size_t{1} << 20;

// `place` is that of the run's first record within the step. Only a worker that shares the step needs the places.
void append_records(std::span<const Record* const> run, uint32_t place, bool keeps_places, BatchContents& batch) {
  constexpr size_t kAhead = 16;
  if (!keeps_places) batch.records.reserve(batch.records.size() + run.size());
  for (size_t i = 0; i < run.size(); ++i) {
    if (const Record* later = run[std::min(i + kAhead, run.size() - 1)]) prefetch(later, sizeof(Record));
    if (run[i] == nullptr) continue;
    batch.records.push_back(*run[i]);
    if (keeps_places) batch.step_places.push_back(place + i);
  }
}

std::string first_of(std::string_view first) { return first.empty() ? "" : fmt::format("; the first is\n{}", first); }

}  // namespace

size_t count_batches_ahead(size_t records_per_step, size_t threads) {
  return std::clamp<size_t>(kMaxRecordsAhead / records_per_step, 2, kBatchesPerThread * threads);
}

BatchStream::BatchStream(DatasetPtr dataset, const StreamOptions& options, ThreadPool& pool)
    : dataset_(std::move(dataset)),
      options_(options),
      pool_(pool),
      batches_ahead_(count_batches_ahead(records_per_step(), pool.size())),
      windows_(dataset_, options.shuffle_seed, pool, options.reads_own_blocks) {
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
std::span<const Record* const> BatchStream::take(size_t most) {
  const std::span<const Record* const> taken =
      std::span(window_->records).subspan(used_, std::min(most, window_->records.size() - used_));
  used_ += taken.size();
  planned_ += taken.size();
  // By now the batches of the window before have been let go, so two windows are in memory and not three.
  if (used_ > window_->records.size() / 8) windows_.read_ahead(1);
  return taken;
}

void BatchStream::pass_over(uint64_t count) {
  while (count > 0 && has_records()) count -= take(count).size();
}

bool BatchStream::can_plan_at_once() {
  const size_t left = window_->records.size() - used_;
  return left >= records_per_step() || window_->last || windows_.has_ready(records_per_step() - left);
}

// It takes the same time for any number of rows: the job copies the records.
void BatchStream::plan_batch() {
  std::vector<std::span<const Record* const>> runs;
  std::vector<std::shared_ptr<const Window>> windows;
  pass_over(options_.before);
  for (size_t count = 0; count < options_.batch_size && has_records(); count += runs.back().size()) {
    runs.push_back(take(options_.batch_size - count));
    windows.push_back(window_);
  }
  pass_over(options_.after);

  auto parse = [dataset = dataset_, recycler = contents_, first = options_.before + options_.first_position,
                is_sparse = options_.reads_own_blocks, runs = std::move(runs), windows = std::move(windows)]() mutable {
    Recycler<BatchContents>::Handle contents = recycler.take();
    size_t place = first;
    for (const std::span<const Record* const> run : runs)
      append_records(run, std::exchange(place, place + run.size()), first > 0 || is_sparse, *contents);
    contents->windows = std::move(windows);
    return build_batch(*dataset, std::move(contents));
  };
  const double within = static_cast<double>(used_) / static_cast<double>(std::max<size_t>(window_->records.size(), 1));
  ahead_.push_back({.parsed = pool_.submit(std::move(parse)),
                    .position = planned_,
                    .excluded = excluded_ahead_,
                    .progress = std::lerp(window_start_, window_->progress, within)});
}

// Waits for the files only if there is no batch at all. The look-ahead fills as the reader gets on.
void BatchStream::plan_ahead() {
  while (ahead_.size() < batches_ahead_ && (ahead_.empty() || can_plan_at_once()) && has_records()) plan_batch();
  const size_t unplanned = (batches_ahead_ + 1 - ahead_.size()) * records_per_step();
  windows_.read_ahead(unplanned / Window::kRecords);
}

Batch BatchStream::next() {
  if (done()) return build_batch(*dataset_, std::vector<Record>());
  Batch batch = pool_.help_until_done(std::move(ahead_.front().parsed));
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
      const Batch in_order = build_batch(*dataset_, block->records);
      if (!in_order->problems.empty()) throw DataError("{}", in_order->problems.front().describe());
    }
  }
  throw DataError("{}", batch->problems.front().describe());
}

bool too_many_skipped(const BadRowPolicy& policy, uint64_t skipped, uint64_t read, bool finished) {
  return static_cast<double>(skipped) >
         policy.max_fraction * static_cast<double>(finished ? read : std::max(read, kLeewayRows));
}

void fail_on_skipped(const BadRowPolicy& policy, uint64_t skipped, uint64_t read, std::string_view first) {
  throw DataError("{}{}{} of {} are bad, more than data.max_bad_fraction ({}); `rectool check-data` lists them", first,
                  first.empty() ? "" : "\n  ", with_commas(skipped), count_of(read, "row"), policy.max_fraction);
}

void warn_of_skipped(Log& log, uint64_t skipped, uint64_t read, std::string_view first) {
  if (skipped > 0)
    log.warn("rows_skipped", "skipped {} of {}{}", with_commas(skipped), count_of(read, "row"), first_of(first));
}

}  // namespace rectool
