#include "core/retrieval/epoch_plan.h"

namespace rectool {
namespace {

// An example takes at most this part of a user's events, so that a short history still leaves most to predict from.
constexpr size_t kMinExamplesPerUser = 4;
// A batch's examples come from about this share of the log.
constexpr double kBatchSpread = 0.05;

// Where only the latest events are targets, their windows would fill the memory long before they fill a batch.
constexpr size_t kMaxEntriesPerEvent = 8;

// std::shuffle differs between standard libraries.
template <class T>
void shuffle_items(std::span<T> items, Random& random) {
  for (size_t left = items.size(); left > 1; --left) std::swap(items[left - 1], items[random.below(left)]);
}

}  // namespace

EpochPlan::EpochPlan(const Histories& histories, const Options& options) : histories_(histories) {
  Random random(options.seed);
  if (!histories.is_ordered()) shuffle_histories(options.role, random);
  for (uint32_t user = 0; user < histories.users(); ++user) add_examples(user, options, random);
  order_examples(options, random);
  cut_into_steps(options);
  shuffle_items(std::span(steps_), random);
}

std::span<const Visit> EpochPlan::visits_of(uint32_t user) const {
  const std::span<const Visit> visits = histories_.of(user);
  return histories_.is_ordered() ? visits : std::span(shuffled_).subspan(shuffled_starts_[user], visits.size());
}

void EpochPlan::shuffle_histories(EventRole role, Random& random) {
  shuffled_.reserve(histories_.end());
  for (uint32_t user = 0; user < histories_.users(); ++user) {
    shuffled_starts_.push_back(shuffled_.size());
    for (const bool is_target : {true, false}) {
      const size_t start = shuffled_.size();
      std::ranges::copy_if(histories_.of(user), std::back_inserter(shuffled_),
                           [&](const Visit& visit) { return (visit.role == role) == is_target; });
      shuffle_items(std::span(shuffled_).subspan(start), random);
    }
  }
}

void EpochPlan::add_examples(uint32_t user, const Options& options, Random& random) {
  const std::span<const Visit> visits = visits_of(user);
  const size_t size = options.window ? std::min(options.targets, *options.window)
                                     : std::clamp<size_t>(visits.size() / kMinExamplesPerUser, 1, options.targets);
  const bool is_one_window = options.window && visits.size() <= size;
  // In an ordered log, the first example's size varies so that each epoch cuts a history in other places.
  size_t wanted = histories_.is_ordered() && !is_one_window ? 1 + random.below(size) : size;
  for (uint32_t first = 0; first < visits.size();) {
    const auto joins = [&](uint32_t next) {
      const bool shares_time = histories_.is_ordered() && next > first && visits[next].time == visits[next - 1].time;
      return visits[next].role == options.role && (next - first < wanted || shares_time);
    };
    uint32_t end = first;
    while (end < visits.size() && joins(end)) ++end;
    if (end > first) {
      examples_.push_back({user, first, end - first});
      wanted = size;
    }
    first = std::max(end, first + 1);
  }
}

void EpochPlan::order_examples(const Options& options, Random& random) {
  if (!histories_.is_ordered() || options.window) return shuffle_items(std::span(examples_), random);
  std::vector<std::pair<double, Example>> by_time;
  by_time.reserve(examples_.size());
  for (const Example& example : examples_)
    by_time.emplace_back(targets_of(example).front().moment + random.uniform() * kBatchSpread * histories_.end(),
                         example);
  std::ranges::stable_sort(by_time, {}, &std::pair<double, Example>::first);
  std::ranges::transform(by_time, examples_.begin(), &std::pair<double, Example>::second);
}

void EpochPlan::cut_into_steps(const Options& options) {
  for (size_t first = 0, end = 0; first < examples_.size(); first = end) {
    Step& step = steps_.emplace_back(Step{.moment = histories_.end()});
    size_t entries = 0;
    for (; end < examples_.size() && std::max(step.events, entries / kMaxEntriesPerEvent) < options.batch_size; ++end) {
      entries += std::min<size_t>(examples_[end].first + examples_[end].count, options.window.value_or(0));
      step.events += examples_[end].count;
      if (histories_.is_ordered()) step.moment = std::min(step.moment, targets_of(examples_[end]).front().moment);
    }
    step.examples = std::span(examples_).subspan(first, end - first);
  }
}

UserState EpochPlan::state_before(const Example& example, size_t longest, std::vector<Visit>& scratch) const {
  const std::span<const Visit> visits = visits_of(example.user);
  if (histories_.is_ordered()) {
    const uint32_t moment = visits[example.first].moment;
    const size_t earlier = std::ranges::lower_bound(visits, moment, {}, &Visit::moment) - visits.begin();
    return {example.user, visits.first(earlier).last(std::min(earlier, longest)), moment};
  }
  scratch.resize(std::min(visits.size() - example.count, longest));
  for (size_t back = 1; back <= scratch.size(); ++back)
    scratch[scratch.size() - back] =
        visits[back <= example.first ? example.first - back : example.first + visits.size() - back];
  return {example.user, scratch, histories_.end()};
}

}  // namespace rectool
