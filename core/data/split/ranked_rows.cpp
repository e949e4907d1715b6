#include "core/data/split/ranked_rows.h"

#include <algorithm>
#include <cmath>

#include "core/data/key_map.h"

namespace rectool {
namespace {

constexpr size_t kEntriesPerWrite = 65'536;
constexpr size_t kMaxSampledRanks = 131'072;

}  // namespace

void RankedRows::add(double rank, Key owner) {
  if (waiting_.size() == kEntriesPerWrite) flush();
  waiting_.push_back({rank, owner});
  if (!std::isfinite(rank) || ranked_++ % stride_ != 0) return;
  sample_.push_back(rank);
  if (sample_.size() < kMaxSampledRanks) return;
  for (size_t i = 0; i < kMaxSampledRanks / 2; ++i) sample_[i] = sample_[2 * i];
  sample_.resize(kMaxSampledRanks / 2);
  stride_ *= 2;
}

void RankedRows::flush() {
  if (!file_) file_ = File::temporary();
  file_->write_at(written_ * sizeof(Entry), std::span(waiting_));
  written_ += waiting_.size();
  waiting_.clear();
}

template <class Visit>
void RankedRows::for_each(const Visit& visit) {
  std::vector<Entry> entries(kEntriesPerWrite);
  for (uint64_t first = 0; first < written_; first += entries.size()) {
    file_->read_at(first * sizeof(Entry), std::span(entries));
    std::ranges::for_each(entries, visit);
  }
  std::ranges::for_each(waiting_, visit);
}

std::optional<double> RankedRows::find_cut(double share) {
  std::ranges::sort(sample_);
  const double wanted = (1 - share) * static_cast<double>(sample_.size());
  const auto distance = [&](size_t place) { return std::abs(static_cast<double>(place) - wanted); };
  std::optional<size_t> best;
  for (size_t place = 1; place < sample_.size(); ++place) {
    if (sample_[place] != sample_[place - 1] && (!best || distance(place) < distance(*best))) best = place;
  }
  return best ? std::optional(sample_[*best]) : std::nullopt;
}

std::vector<bool> RankedRows::mark_from(double cut) {
  std::vector<bool> marks;
  for_each([&](const Entry& entry) { marks.push_back(entry.rank >= cut); });
  return marks;
}

std::vector<bool> RankedRows::mark_last_of_each_owner() {
  KeyMap<std::optional<double>> last;
  for_each([&](const Entry& entry) {
    std::optional<double>& highest = last[entry.owner];
    if (std::isfinite(entry.rank)) highest = std::max(highest.value_or(entry.rank), entry.rank);
  });
  std::vector<bool> marks;
  for_each([&](const Entry& entry) { marks.push_back(*last.find(entry.owner) == entry.rank); });
  return marks;
}

}  // namespace rectool
