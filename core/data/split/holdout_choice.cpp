#include "core/data/split/holdout_choice.h"

#include <algorithm>
#include <bit>

#include "core/base/error.h"
#include "core/data/split/duplicate_detector.h"
#include "core/data/split/ranked_rows.h"
#include "core/data/split/row_scan.h"
#include "core/data/values/time.h"

namespace rectool {
namespace {

using RuleKind = HoldoutRule::Kind;

class HoldoutChooser {
 public:
  HoldoutChooser(const Dataset& dataset, double share, const HoldoutRule& rule, const SeenRows& parent, Log& log)
      : dataset_(dataset), share_(share), rule_(rule), parent_(parent), log_(log) {}

  void add(size_t file, std::span<const RowFacts> rows) {
    if (holdout_.file_starts.size() <= file) chain_ = 0;
    holdout_.file_starts.resize(file + 1, by_hash_.size());
    for (const RowFacts& row : rows) {
      if (row.is_valid) repeats_.add(row.hash, row.label);
      chain_ = substream(chain_, row.hash);
      by_hash_.push_back(row.is_valid && unit_interval(row.hash) < share_);
      by_chain_.push_back(row.is_valid && unit_interval(chain_) < share_);
      is_known_.push_back(parent_.covers(row.hash));
      is_seen_.push_back(parent_.contains(row.hash));
      if (rule_.kind == RuleKind::kRandom) continue;
      const bool by_group = rule_.kind == RuleKind::kGroup && row.is_valid;
      ranks_.add(by_group ? unit_interval(substream(0, row.group)) : row.time, row.group);
    }
  }

  Holdout finish() {
    holdout_.file_starts.resize(dataset_.files.size() + 1, by_hash_.size());
    hash_identifies_row_ = repeats_.hash_identifies_row();
    switch (rule_.kind) {
      case RuleKind::kRandom: mark_random(); break;
      case RuleKind::kTime: mark_latest(); break;
      case RuleKind::kLast: mark_last(); break;
      case RuleKind::kGroup: mark_groups(); break;
    }
    if (!parent_.files().empty()) spare_only_fresh_rows();
    return std::move(holdout_);
  }

 private:
  void mark(std::vector<bool> marks, SplitName name, double parameter) {
    holdout_.marks = std::move(marks);
    const uint64_t signature = hash_text(name.by + rule_.column, std::bit_cast<uint64_t>(parameter));
    holdout_.signatures.assign(dataset_.files.size(), signature);
    holdout_.name = std::move(name);
  }

  // The chain depends on all the rows above in the file. So equal rows get independent draws, and yet a copy of the
  // whole file loses the same rows.
  void mark_random() {
    mark(std::move(hash_identifies_row_ ? by_hash_ : by_chain_), {"random", "rows held out at random"},
         hash_identifies_row_ ? share_ : -share_);
  }

  void mark_latest() {
    const std::optional<double> cut = ranks_.find_cut(share_);
    if (!cut) {
      log_.warn("holdout_at_random",
                "the valid rows do not differ in {}, so rows are held out at random and not by time",
                quote(*dataset_.schema.time));
      return mark_random();
    }
    mark(ranks_.mark_from(*cut),
         {"time", fmt::format("the latest rows, where {} is {} or later", quote(*dataset_.schema.time),
                              describe_time_value(*cut))},
         *cut);
  }

  // Which rows are a user's last depends on all the files.
  void mark_last() {
    mark(ranks_.mark_last_of_each_owner(), {"last", fmt::format("the last rows of each {}", quote(rule_.column))},
         static_cast<double>(digest_of(dataset_.files)));
    const auto held_out = static_cast<uint64_t>(std::ranges::count(holdout_.marks, true));
    if (10 * held_out <= 9 * holdout_.marks.size()) return;
    throw DataError(
        "data.holdout_by: last would hold out {} of {}, since most values of {} have only one {}\n  give a finer time, "
        "or set data.holdout_by to time or random",
        with_commas(held_out), count_of(holdout_.marks.size(), "row"), quote(rule_.column),
        quote(*dataset_.schema.time));
  }

  void mark_groups() {
    const std::optional<double> cut = ranks_.find_cut(share_);
    if (!cut) {
      throw DataError("data.holdout_by: {} has fewer than two values, so none can be held out\n  name another column",
                      quote(rule_.column));
    }
    mark(ranks_.mark_from(*cut), {"group", fmt::format("all the rows of some values of {}", quote(rule_.column))},
         *cut);
  }

  void spare_only_fresh_rows() {
    const std::vector<bool> wanted = holdout_.marks;
    for (size_t file = 0; file < dataset_.files.size(); ++file) unmark_trained_part(file);
    if (hash_identifies_row_) unmark_trained_rows();
    if (holdout_.marks == wanted) return;
    holdout_.name.description += ", among those that the parent has not trained on";
    if (std::ranges::count(holdout_.marks, true) > 0) return;
    log_.warn("no_fresh_rows",
              "the parent has trained on all the rows that could be held out, so nothing is validated; "
              "give newer data, or data.valid");
  }

  void unmark_trained_part(size_t file) {
    const SeenRows::File* earlier = parent_.find_file(SeenRows::id_of(dataset_.files[file].digest()));
    if (earlier == nullptr || earlier->holdout == holdout_.signatures[file]) return;
    holdout_.signatures[file] = 0;
    const double share = holdout_.name.by == "random" ? earlier->format_1_share : 0;
    const uint64_t first = holdout_.file_starts[file];
    for (uint64_t record = 0; first + record < holdout_.file_starts[file + 1]; ++record)
      holdout_.marks[first + record] = format_1_holds_out(earlier->format_1_place, record, share);
  }

  // If the parent's sample shows that old rows have come again, only the rows that it can vouch for are validated on.
  void unmark_trained_rows() {
    constexpr uint64_t kKnownPerSeen = 1000;
    std::vector<bool>& marks = holdout_.marks;
    uint64_t known = 0;
    uint64_t seen = 0;
    for (size_t i = 0; i < marks.size(); ++i) {
      known += marks[i] && is_known_[i] ? 1 : 0;
      seen += marks[i] && is_seen_[i] ? 1 : 0;
    }
    const bool overlaps = seen * kKnownPerSeen > known;
    for (size_t i = 0; i < marks.size(); ++i) marks[i] = marks[i] && !is_seen_[i] && (is_known_[i] || !overlaps);
  }

  const Dataset& dataset_;
  double share_;
  const HoldoutRule& rule_;
  const SeenRows& parent_;
  Log& log_;

  DuplicateDetector repeats_;
  RankedRows ranks_;
  uint64_t chain_ = 0;
  // These four have a bit for each record.
  std::vector<bool> by_hash_;
  std::vector<bool> by_chain_;
  std::vector<bool> is_known_;  // whether the parent's sample would have it
  std::vector<bool> is_seen_;

  bool hash_identifies_row_ = false;
  Holdout holdout_;
};

}  // namespace

Holdout choose_holdout(const Dataset& dataset, double share, const HoldoutRule& rule, const SeenRows& parent,
                       ThreadPool& pool, Log& log) {
  HoldoutChooser chooser(dataset, share, rule, parent, log);
  scan_rows(dataset, rule.column, pool, [&](size_t file, std::span<const RowFacts> rows) { chooser.add(file, rows); });
  return chooser.finish();
}

}  // namespace rectool
