#include "core/retrieval/retrieval_batch.h"

#include <deque>
#include "core/retrieval/repeats.h"

namespace rectool {
namespace {

// Lists the candidates of one user after the other, and gives each item that they need a row.
class CandidateWriter {
 public:
  CandidateWriter(size_t catalogue, Negatives negatives) {
    marks_.resize(catalogue);
    for (const uint32_t item : negatives.items) row_of(item);
    candidates.negative_log_weights = std::move(negatives.log_weights);
  }
  CandidateWriter(const CandidateWriter&) = delete;
  CandidateWriter& operator=(const CandidateWriter&) = delete;
  ~CandidateWriter() {
    exclude({});
    for (const uint32_t item : items) marks_[item] = {};
  }

  // The history's items are left out until the next call. Along a sequence each history is the last one and a little
  // more, so only that is looked at.
  void exclude(std::span<const Visit> history) {
    if (history.data() != seen_.data() || history.size() < seen_.size()) {
      for (const Visit& visit : std::exchange(seen_, {})) marks_[visit.item].is_seen = false;
      seen_negatives_.clear();
    }
    for (const Visit& visit : history.subspan(seen_.size())) {
      Mark& mark = marks_[visit.item];
      if (!std::exchange(mark.is_seen, true) && is_negative(mark)) seen_negatives_.push_back(mark.row);
    }
    seen_ = history;
  }
  bool is_excluded(uint32_t item) const { return marks_[item].is_seen; }

  void add_repeat(const Repeat& repeat) { add_own(repeat.item, repeat.weights); }
  void add_target(const Visit& target) {
    if (marks_[target.item].own == kUnset) add_own(target.item, {});
    candidates.target_weights[marks_[target.item].own] += target.weight;
  }

  // A user without an own item gets no row, and then it returns false.
  bool end_user() {
    if (own_items_.empty()) return false;
    std::vector<uint32_t>& masked = candidates.masked.values;
    masked.insert(masked.end(), seen_negatives_.begin(), seen_negatives_.end());
    for (const uint32_t item : own_items_) {
      Mark& mark = marks_[item];
      if (is_negative(mark) && !mark.is_seen) masked.push_back(mark.row);
      mark.own = kUnset;
    }
    own_items_.clear();
    candidates.masked.end_row();
    candidates.own.end_row();
    return true;
  }

  Candidates candidates;
  std::vector<uint32_t> items;  // by row

 private:
  static constexpr uint32_t kUnset = UINT32_MAX;

  struct Mark {
    uint32_t row = kUnset;
    uint32_t own = kUnset;  // its place among the own items, if it is the current user's
    bool is_seen = false;
  };

  bool is_negative(const Mark& mark) const { return mark.row < candidates.negative_log_weights.size(); }

  uint32_t row_of(uint32_t item) {
    if (marks_[item].row == kUnset) {
      marks_[item].row = items.size();
      items.push_back(item);
    }
    return marks_[item].row;
  }
  void add_own(uint32_t item, std::span<const uint32_t> repeat_weights) {
    own_items_.push_back(item);
    marks_[item].own = candidates.own.values.size();
    candidates.own.values.push_back(row_of(item));
    candidates.target_weights.push_back(0);
    Lists& repeats = candidates.repeat_weights;
    repeats.values.insert(repeats.values.end(), repeat_weights.begin(), repeat_weights.end());
    repeats.end_row();
  }

  // It is by item, and is left unset for the thread's next batch, so that a batch does not pay for the whole catalogue.
  static thread_local std::vector<Mark> marks_;
  std::vector<uint32_t> own_items_;
  std::span<const Visit> seen_;
  std::vector<uint32_t> seen_negatives_;  // rows
};

thread_local std::vector<CandidateWriter::Mark> CandidateWriter::marks_;

// Collects what is to be predicted in one step.
class ExampleWriter {
 public:
  ExampleWriter(const EpochPlan& plan, const Histories& histories, size_t longest, bool drops_seen, Negatives negatives)
      : candidates(histories.items(), std::move(negatives)),
        plan_(plan),
        histories_(histories),
        longest_(longest),
        drops_seen_(drops_seen) {}

  void add_example(const Example& example, uint32_t place) {
    if (std::optional<UserState> user = add_targets(example)) {
      user->place = place;
      users.push_back(*user);
    }
  }

  // Each time of the example is predicted at the last entry before it. Usually one row has all those entries.
  void add_window(const Example& example, uint32_t place) {
    const std::span<const Visit> targets = plan_.targets_of(example);
    std::vector<UserState> states;
    for (uint32_t first = 0, end = 0; first < example.count; first = end) {
      while (end < example.count && targets[end].time == targets[first].time) ++end;
      const std::optional<UserState> user = add_targets({example.user, example.first + first, end - first});
      if (!user) continue;
      if (!states.empty() && !reaches_back(*user, states.front())) add_row(std::exchange(states, {}), place);
      states.push_back(*user);
    }
    if (!states.empty()) add_row(states, place);
  }

  // The users' histories may lie here, so it must outlast the candidates.
  std::deque<std::vector<Visit>> scratch;
  CandidateWriter candidates;
  std::vector<UserState> users;
  std::vector<uint32_t> entries_of_users;
  std::vector<uint32_t> users_of_entries;
  double weight = 0;

 private:
  // Says whether the later state's window has the last entry of the earlier one, or else all that there is.
  bool reaches_back(const UserState& later, const UserState& earlier) const {
    const size_t distance =
        later.history.data() + later.history.size() - (earlier.history.data() + earlier.history.size());
    return distance + (earlier.history.empty() ? 0 : 1) <= longest_;
  }

  // The states are one user's, the latest last.
  void add_row(const std::vector<UserState>& states, uint32_t place) {
    UserState& row = users.emplace_back(states.back());
    row.history = row.history.last(std::min(row.history.size(), longest_));
    row.place = place;
    const size_t start = users_of_entries.size();
    users_of_entries.resize(start + row.history.size(), kNoRow);
    for (const UserState& state : states) {
      if (state.history.empty()) {
        entries_of_users.push_back(kNoRow);
        continue;
      }
      const size_t entry = start + (&state.history.back() - row.history.data());
      users_of_entries[entry] = entries_of_users.size();
      entries_of_users.push_back(entry);
    }
  }

  // Gives the user as they were before the targets, unless there is nothing to predict.
  std::optional<UserState> add_targets(const Example& example) {
    const UserState user =
        plan_.state_before(example, std::max(longest_, kLongestRepeatHistory), scratch.emplace_back());
    if (drops_seen_) {
      candidates.exclude(user.history);
    } else {
      for (const Repeat& repeat : find_repeats(user, histories_)) candidates.add_repeat(repeat);
    }
    for (const Visit& target : plan_.targets_of(example)) {
      // Without an order, no copy of an event is the first, and all would be lost if a copy in the history excluded it.
      if (histories_.is_ordered() && candidates.is_excluded(target.item)) continue;
      candidates.add_target(target);
      weight += target.weight;
    }
    return candidates.end_user() ? std::optional(user) : std::nullopt;
  }

  const EpochPlan& plan_;
  const Histories& histories_;
  size_t longest_;
  bool drops_seen_;
};

}  // namespace

RetrievalBatch RetrievalBatchBuilder::build(const EpochPlan& plan, const EpochPlan::Step& step, size_t first,
                                            size_t count, uint64_t seed) const {
  const size_t longest = head_.options.history;
  ExampleWriter writer(plan, histories_, longest, drops_seen_, count > 0 ? sampler_.draw(seed) : Negatives());
  uint64_t events = 0;
  for (size_t place = first; place < first + count; ++place) {
    const Example& example = step.examples[place];
    head_.user_entries ? writer.add_window(example, place) : writer.add_example(example, place);
    events += example.count;
  }
  // A sequence has an entry even if no row does.
  if (writer.users_of_entries.empty()) writer.users_of_entries = {kNoRow};
  const Batch items = inputs_.of_items(writer.candidates.items, histories_, step.moment);
  return {items,
          inputs_.of_users(writer.users, longest, items->keys),
          std::move(writer.candidates.candidates),
          events,
          writer.weight,
          std::move(writer.entries_of_users),
          std::move(writer.users_of_entries)};
}

}  // namespace rectool
