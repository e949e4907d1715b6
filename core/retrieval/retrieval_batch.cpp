#include "core/retrieval/retrieval_batch.h"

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
    for (const uint32_t item : items) marks_[item] = {};
    forget_user();
  }

  void exclude(uint32_t item) {
    if (marks_[item].own != kUnset) return;
    mark(item, kSeen);
  }
  void add_repeat(const Repeat& repeat) { add_own(repeat.item, repeat.weights); }
  // Returns the weight that counts.
  float add_target(const Visit& target) {
    if (marks_[target.item].own == kUnset) add_own(target.item, {});
    const uint32_t own = marks_[target.item].own;
    if (own == kSeen) return 0;
    candidates.target_weights[own] += target.weight;
    return target.weight;
  }

  // A user without an own item gets no row, and then it returns false.
  bool end_user() {
    const bool has_row = candidates.own.values.size() > candidates.own.offsets.back();
    if (has_row) {
      for (const uint32_t item : marked_) {
        if (marks_[item].row < candidates.negative_log_weights.size())
          candidates.masked.values.push_back(marks_[item].row);
      }
      candidates.masked.end_row();
      candidates.own.end_row();
    }
    forget_user();
    return has_row;
  }

  Candidates candidates;
  std::vector<uint32_t> items;  // by row

 private:
  static constexpr uint32_t kUnset = UINT32_MAX;
  static constexpr uint32_t kSeen = kUnset - 1;

  struct Mark {
    uint32_t row = kUnset;
    uint32_t own = kUnset;  // its place among the own items, if it is the current user's
  };

  uint32_t row_of(uint32_t item) {
    if (marks_[item].row == kUnset) {
      marks_[item].row = items.size();
      items.push_back(item);
    }
    return marks_[item].row;
  }
  void mark(uint32_t item, uint32_t own) {
    marked_.push_back(item);
    marks_[item].own = own;
  }
  void add_own(uint32_t item, std::span<const uint32_t> repeat_weights) {
    mark(item, candidates.own.values.size());
    candidates.own.values.push_back(row_of(item));
    candidates.target_weights.push_back(0);
    Lists& repeats = candidates.repeat_weights;
    repeats.values.insert(repeats.values.end(), repeat_weights.begin(), repeat_weights.end());
    repeats.end_row();
  }
  void forget_user() {
    for (const uint32_t item : marked_) marks_[item].own = kUnset;
    marked_.clear();
  }

  // It is by item, and is left unset for the thread's next batch, so that a batch does not pay for the whole catalogue.
  static thread_local std::vector<Mark> marks_;
  std::vector<uint32_t> marked_;
};

thread_local std::vector<CandidateWriter::Mark> CandidateWriter::marks_;

}  // namespace

RetrievalBatch RetrievalBatchBuilder::build(const EpochPlan& plan, const EpochPlan::Step& step, size_t first,
                                            size_t count, uint64_t seed) const {
  CandidateWriter writer(histories_.items(), count > 0 ? sampler_.draw(seed) : Negatives());
  std::vector<UserState> users;
  std::vector<std::vector<Visit>> scratch(count);
  uint64_t events = 0;
  double weight = 0;
  for (size_t place = first; place < first + count; ++place) {
    const Example& example = step.examples[place];
    UserState user =
        plan.state_before(example, std::max(options_.history, kLongestRepeatHistory), scratch[place - first]);
    user.place = place;
    const auto add_targets = [&] {
      for (const Visit& target : plan.targets_of(example)) weight += writer.add_target(target);
    };
    if (!drops_seen_) {
      for (const Repeat& repeat : find_repeats(user, histories_)) writer.add_repeat(repeat);
    }
    // Without an order, no copy of an event is the first, and all would be lost if a copy in the history excluded it.
    if (!histories_.is_ordered()) add_targets();
    for (const Visit& visit : drops_seen_ ? user.history : std::span<const Visit>()) writer.exclude(visit.item);
    if (histories_.is_ordered()) add_targets();
    events += example.count;
    if (writer.end_user()) users.push_back(user);
  }
  const Batch items = inputs_.of_items(writer.items, histories_, step.moment);
  return {items, inputs_.of_users(users, options_.history, items->keys), std::move(writer.candidates), events, weight};
}

}  // namespace rectool
