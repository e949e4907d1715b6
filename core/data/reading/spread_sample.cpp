#include "core/data/reading/spread_sample.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/base/error.h"
#include "core/data/reading/record_reader.h"

namespace rectool {
namespace {

constexpr size_t kMaxSampledFiles = 128;
constexpr double kSampledBytes = 16 << 20;
constexpr double kSampledPlaces = 128;
// A command may be slow, and must be started anew for each file.
constexpr size_t kMaxPipedFiles = 4;
// A stream may stall or never end, so only its start is asked for.
constexpr size_t kRowsOfStream = 10'000;
// A shorter jump might land in what has been read already.
constexpr double kShortestJump = 64 << 10;

// Cuts blocks into runs, and keeps every run, then every second one, and so on. It always keeps a file's first and
// last, since a log's columns change with time.
class RunCollector {
 public:
  RunCollector(SpreadSample& sample, size_t max_runs) : sample_(sample), max_runs_(max_runs) {}

  uint64_t records() const { return records_; }

  void add(const std::shared_ptr<const Block>& block) {
    for (const Record& record : block->records) {
      if (open_.records.size() == SpreadSample::kRunLength) end_run();
      if (open_.records.empty()) open_.source = block->source;
      if (open_owners_.empty() || open_owners_.back() != block) open_owners_.push_back(block);
      open_.records.push_back(record);
    }
    records_ += block->records.size();
  }

  void end_run() {
    if (open_.records.empty()) return;
    const uint64_t number = std::exchange(is_at_edge_, false) ? 0 : ++runs_;
    if (runs_ > stride_ * max_runs_) thin();
    if (number % stride_ == 0) {
      sample_.runs.push_back({.source = open_.source, .records = open_.records});
      sample_.owners.insert(sample_.owners.end(), open_owners_.begin(), open_owners_.end());
      numbers_.push_back(number);
    }
    open_.records.clear();
    open_owners_.clear();
  }

  void end_file() {
    is_at_edge_ = true;
    end_run();
    is_at_edge_ = true;
  }

 private:
  void thin() {
    stride_ *= 2;
    std::vector<Block> kept;
    for (size_t i = 0; i < numbers_.size(); ++i) {
      if (numbers_[i] % stride_ == 0) kept.push_back(std::move(sample_.runs[i]));
    }
    sample_.runs = std::move(kept);
    std::erase_if(numbers_, [&](uint64_t number) { return number % stride_ != 0; });
  }

  SpreadSample& sample_;
  size_t max_runs_;
  std::vector<uint64_t> numbers_;  // of the runs that are kept; one at a file's end has 0
  uint64_t runs_ = 0;
  uint64_t stride_ = 1;
  uint64_t records_ = 0;
  Block open_;
  std::vector<std::shared_ptr<const Block>> open_owners_;
  bool is_at_edge_ = true;
};

enum class Coverage { kWhole, kSpread, kStart };

// Reads an equal part of the `budget` at each of some places, and jumps whenever reading has not come that far.
Coverage sample_file(const DataFile& file, ReadOptions& options, const Columns& required, double budget,
                     RunCollector& runs, double& estimated_records) {
  const std::unique_ptr<FileReader> reader = open_reader(file, options);
  const auto places = static_cast<size_t>(std::max(2.0, kSampledPlaces * budget / kSampledBytes));
  const auto size = static_cast<double>(file.identity().bytes);
  const uint64_t before = runs.records();
  double bytes_read = 0;
  double offset = 0;
  bool has_jumped = false;
  for (size_t place = 0; place < places; ++place) {
    const double share = static_cast<double>(place) / static_cast<double>(places - 1);
    const double allowed = budget * static_cast<double>(place + 1) / static_cast<double>(places);
    const bool is_behind = offset + kShortestJump < size * static_cast<double>(place) / static_cast<double>(places);
    const bool jumps = is_behind && (bytes_read < allowed || place + 1 == places) && reader->jump_to(share);
    if (jumps) runs.end_run();
    has_jumped = has_jumped || jumps;
    for (bool must_read = jumps || place == 0; must_read || bytes_read <= allowed; must_read = false) {
      const std::shared_ptr<const Block> block = reader->next();
      if (!block) return has_jumped ? Coverage::kSpread : Coverage::kWhole;
      if (bytes_read == 0) required.require_in(*block->source);
      runs.add(block);
      bytes_read += static_cast<double>(block->text_bytes);
      offset = static_cast<double>(block->file_offset);
      if (!has_jumped) estimated_records = static_cast<double>(runs.records() - before) * size / std::max(offset, 1.0);
    }
  }
  if (has_jumped) return Coverage::kSpread;
  const std::shared_ptr<const Block> rest = reader->next();
  return rest ? Coverage::kStart : Coverage::kWhole;
}

Coverage sample_stream(const DataFile& file, const ReadOptions& options, const Columns& required, RunCollector& runs) {
  const uint64_t before = runs.records();
  for (RecordReader reader({file}, options); runs.records() - before < kRowsOfStream && reader.can_look_further();) {
    const std::shared_ptr<const Block> block = reader.next();
    if (!block) return Coverage::kWhole;
    if (runs.records() == before) required.require_in(*block->source);
    runs.add(block);
  }
  return Coverage::kStart;
}

DataFiles evenly_spaced(const DataFiles& files, size_t most) {
  if (files.size() <= most) return files;
  DataFiles chosen;
  for (size_t i = 0; i < most; ++i) chosen.push_back(files[i * (files.size() - 1) / (most - 1)]);
  return chosen;
}

}  // namespace

size_t SpreadSample::records() const {
  return std::transform_reduce(runs.begin(), runs.end(), size_t{0}, std::plus(),
                               [](const Block& run) { return run.records.size(); });
}

SpreadSample take_spread_sample(const DataFiles& files, ReadOptions options, const Columns& required, size_t max_runs) {
  const DataFiles chosen = evenly_spaced(files, options.pipe ? kMaxPipedFiles : kMaxSampledFiles);
  double total_bytes = 1;
  for (const DataFile& file : chosen) total_bytes += static_cast<double>(file.identity().bytes);

  SpreadSample sample{.first_file = shown(files.front())};
  RunCollector runs(sample, max_runs);
  bool is_whole = chosen.size() == files.size();
  for (const DataFile& file : chosen) {
    const double share = static_cast<double>(file.identity().bytes) / total_bytes;
    Coverage coverage = Coverage::kStart;
    double records = INFINITY;
    try {
      coverage = options.pipe || is_piped_in(files)
                     ? sample_stream(file, options, required, runs)
                     : sample_file(file, options, required, share * kSampledBytes, runs, records);
    } catch (const DataError&) {
      // A jump may land inside a quoted field. A real fault is met again by the pass that reads every row, which also
      // knows its line.
      if (runs.records() == 0 || is_piped_in(files)) throw;
    }
    runs.end_file();
    sample.estimated_records += records * static_cast<double>(files.size()) / static_cast<double>(chosen.size());
    is_whole = is_whole && coverage == Coverage::kWhole;
    sample.has_seen_ends = sample.has_seen_ends && coverage != Coverage::kStart;
  }
  if (!is_whole) return sample;
  sample.total_records = runs.records();
  sample.estimated_records = static_cast<double>(runs.records());
  return sample;
}

}  // namespace rectool
