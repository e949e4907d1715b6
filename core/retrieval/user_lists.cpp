#include "core/retrieval/user_lists.h"

#include <set>

namespace rectool {
namespace {

std::vector<Visit> history_of(const ListOwner& owner, const Histories& histories) {
  const std::span<const Visit> known = histories.of(owner.user);
  std::vector<Visit> history(known.begin(), known.end());
  if (owner.added.empty()) return history;
  std::multiset<std::pair<uint32_t, double>> unmatched;
  for (const Visit& visit : known) unmatched.emplace(visit.item, visit.time);
  for (const Event& event : owner.added) {
    if (!unmatched.extract({event.item, event.time}))
      history.push_back({event.time, event.item, histories.moment_of(event.time)});
  }
  std::ranges::stable_sort(history, {}, &Visit::time);
  return history;
}

}  // namespace

std::vector<ItemList> lists_for_users(std::span<const ListOwner> owners, const ListOptions& options,
                                      Recommender& recommender, const Histories& histories,
                                      const Baselines& baselines) {
  // A history of items that the model has never learned from tells it no more than an empty one.
  const auto has_events = [&](const Visit& visit) { return histories.count(visit.item) > 0; };
  std::vector<ItemList> lists;
  std::vector<std::vector<Visit>> whole;
  std::vector<UserState> users;
  for (const ListOwner& owner : owners) {
    const std::vector<Visit>& history = whole.emplace_back(history_of(owner, histories));
    if (std::ranges::any_of(history, has_events)) {
      lists.push_back({owner.user});
      users.push_back({owner.user, history, histories.end()});
    } else {
      lists.push_back({owner.user, baselines.list(Baselines::Kind::kRecent, history, options), false});
    }
  }
  std::vector<Hits> ranked = recommender.recommend(users, options);
  auto next = ranked.begin();
  for (ItemList& list : lists) {
    if (list.is_from_model) list.hits = std::move(*next++);
  }
  return lists;
}

std::vector<ItemList> lists_for_items(std::span<const uint32_t> items, const ListOptions& options,
                                      Recommender& recommender) {
  std::vector<ItemList> lists;
  for (Hits& hits : recommender.similar(items, options)) lists.push_back({items[lists.size()], std::move(hits)});
  return lists;
}

}  // namespace rectool
