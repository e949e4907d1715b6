#include "eval/lists/list_test_set.h"

#include "core/base/signals.h"

namespace rectool {
namespace {

constexpr size_t kUsersAtOnce = 8192;
constexpr std::string_view kNoKnownUser = "no user has both a history and a target";

std::vector<uint32_t> numbers_within(const Entities& known, const Entities& other) {
  std::vector<uint32_t> numbers;
  for (uint32_t number = 0; number < other.size(); ++number)
    numbers.push_back(known.find(other.key(number)).value_or(known.size() + number));
  return numbers;
}

void add_keys(const Entities& users, std::vector<Key>& keys) {
  for (uint32_t number = 0; number < users.size(); ++number) keys.push_back(users.key(number));
}

}  // namespace

ListTestSet::ListTestSet(const Histories& histories, LaterEvents later, const ListEvalConfig& config,
                         std::vector<bool> is_eligible, size_t most_users)
    : histories_(histories),
      config_(config),
      options_{std::ranges::max(config.lengths), *config.drops_seen, std::move(is_eligible)},
      skipped_(later.skipped) {
  const std::span<Event> events = later.events;
  std::ranges::sort(events, {}, [](const Event& event) { return std::pair(mix(event.user), event.item); });
  for (size_t first = 0, end = 0; first < events.size(); first = end) {
    while (end < events.size() && events[end].user == events[first].user) ++end;
    const Key key = later.user_keys[events[first].user];
    if (is_in(config.part, key)) add_case(events.subspan(first, end - first), key);
  }
  if (known_.size() <= most_users) return;
  sampled_share_ = static_cast<double>(most_users) / static_cast<double>(known_.size());
  known_.resize(most_users);
}

void ListTestSet::add_case(std::span<const Event> events, Key key) {
  rows_ += events.size();
  digest_ += substream(key, events.size());
  Case added{events.front().user, key};
  const std::span<const Visit> history =
      added.user < histories_.users() ? histories_.of(added.user) : std::span<const Visit>();
  std::vector<uint32_t> dropped;
  if (options_.drops_seen) std::ranges::transform(history, std::back_inserter(dropped), &Visit::item);
  std::ranges::sort(dropped);
  for (const Event& event : events) {
    const bool is_listed = !added.targets.empty() && added.targets.back() == event.item;
    if (!is_listed && !std::ranges::binary_search(dropped, event.item)) added.targets.push_back(event.item);
  }
  if (!added.targets.empty()) (history.empty() ? new_ : known_).push_back(std::move(added));
}

void ListTestSet::rank(std::span<const Case> cases, Recommender& recommender,
                       const std::function<void(const Case&, const Hits&)>& take) const {
  for (size_t first = 0; first < cases.size() && stop_signal() == 0; first += kUsersAtOnce) {
    std::vector<UserState> users;
    for (const Case& each : cases.subspan(first, std::min(kUsersAtOnce, cases.size() - first)))
      users.push_back({each.user, histories_.of(each.user), histories_.end()});
    const std::vector<Hits> lists = recommender.recommend(users, options_);
    for (size_t i = 0; i < lists.size(); ++i) take(cases[first + i], lists[i]);
  }
}

MetricValues ListTestSet::measure(Recommender& recommender, Collective& group) const {
  ListMetrics metrics(config_, options_.is_eligible);
  const size_t first = known_.size() * group.rank() / group.size();
  const size_t end = known_.size() * (group.rank() + 1) / group.size();
  rank(std::span(known_).subspan(first, end - first), recommender,
       [&](const Case& each, const Hits& list) { metrics.add(list, each.targets); });
  if (const int signal = std::ranges::max(group.gather_values(stop_signal())); signal != 0) throw Interrupted(signal);
  metrics.gather(group);
  return metrics.report(kNoKnownUser);
}

FoldedMetrics ListTestSet::measure_folds(Recommender& recommender, Users users) const {
  Folds folds(ListMetrics(config_, options_.is_eligible));
  const auto add = [&](const Case& each, const Hits& list) { folds.of(each.key).add(list, each.targets); };
  rank(known_, recommender, add);
  if (stop_signal() != 0) throw Interrupted(stop_signal());
  if (users == Users::kAll) {
    const Hits bestsellers = Baselines(histories_).list(Baselines::Kind::kRecent, {}, options_);
    const auto sampled = static_cast<size_t>(sampled_share_ * static_cast<double>(new_.size()));
    for (const Case& each : std::span(new_).first(sampled)) add(each, bestsellers);
  }
  FoldedMetrics metrics = folds.measure([](const ListMetrics& sums) { return sums.report(kNoKnownUser); });
  metrics.rows = rows_;
  metrics.digest = digest_;
  return metrics;
}

ListContext ListTestSet::context() const {
  const Baselines baselines(histories_);
  ListContext context{.drops_seen = options_.drops_seen, .users = known_.size(), .new_users = new_.size()};
  for (size_t kind = 0; kind < context.baselines.size(); ++kind) {
    ListMetrics metrics(config_, options_.is_eligible);
    for (const Case& each : known_)
      metrics.add(baselines.list(static_cast<Baselines::Kind>(kind), histories_.of(each.user), options_), each.targets);
    context.baselines[kind] = metrics.report(kNoKnownUser);
  }
  ListMetrics metrics(config_, options_.is_eligible);
  const Hits bestsellers = baselines.list(Baselines::Kind::kRecent, {}, options_);
  for (const Case& each : new_) metrics.add(bestsellers, each.targets);
  context.new_user_metrics = metrics.report("every user has a history");
  return context;
}

LaterEvents held_out_events(const EventLog& log) {
  LaterEvents held_out;
  std::ranges::copy_if(log.events, std::back_inserter(held_out.events),
                       [](const Event& event) { return event.role == EventRole::kHeldOut; });
  add_keys(log.users, held_out.user_keys);
  return held_out;
}

LaterEvents later_events(const EventLog& log, const EventLog& other, Log& messages) {
  const std::vector<uint32_t> users = numbers_within(log.users, other.users);
  const std::vector<uint32_t> items = numbers_within(log.items, other.items);
  std::vector<Event> events = other.events;
  for (Event& event : events) {
    event.user = users[event.user];
    event.item = items[event.item];
  }
  // Without times, a repeat cannot be told from a copy, so only nearly all the rows are a sign.
  const size_t known = events.size() - std::ranges::count(log.match(events), std::optional<size_t>());
  const double share = static_cast<double>(known) / static_cast<double>(events.size());
  if (share > (has_order(log.events) ? 0.01 : 0.99)) {
    messages.warn("evaluated_on_history",
                  "{} of the {} evaluated are in the training data too, so the metrics say little of new events",
                  with_commas(known), count_of(events.size(), "event"));
  }
  LaterEvents later{.events = std::move(events), .skipped = other.skipped};
  add_keys(log.users, later.user_keys);
  add_keys(other.users, later.user_keys);
  return later;
}

void warn_if_baseline_wins(const MetricValues& metrics, const ListContext& context, const std::string& key, Log& log) {
  const std::optional<double> own = value_by_key(metrics, key);
  const auto* const best = std::ranges::max_element(context.baselines, {},
                                                    [&](const MetricValues& each) { return value_by_key(each, key); });
  if (!own || value_by_key(*best, key) <= own) return;
  log.warn("baseline_wins",
           "the baseline `{}` beats the model: {} is {:.4f} against {:.4f}; give more events or more epochs, or use "
           "that rule",
           Baselines::kNames.at(best - context.baselines.begin()), printable(key), *value_by_key(*best, key), *own);
}

void warn_if_few_users(const ListContext& context, Log& log) {
  constexpr uint64_t kEnoughUsers = 100;
  if (context.users >= kEnoughUsers || context.users >= context.new_users) return;
  log.warn(
      "few_to_judge_by",
      "only {} of the {} with a target have earlier events, which is too few to judge the lists by; if the users are "
      "sessions, train with --set data.holdout_by=last, which holds out the end of each",
      context.users, count_of(context.users + context.new_users, "user"));
}

}  // namespace rectool
