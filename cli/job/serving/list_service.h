#pragma once

#include "cli/job/retrieval/saved_recommender.h"
#include "core/base/recycler.h"
#include "core/data/events/list_query.h"
#include "core/retrieval/user_lists.h"

namespace rectool {

// A model that retrieves items and stays loaded. Any number of threads may call it.
class ListService {
 public:
  // Each call works on so many `threads`.
  ListService(const SavedModel& saved, size_t threads, Log& log);

  const Schema& schema() const { return job_.data.schema; }
  const Entities& items() const { return events_.items; }

  // Gives a list for each of the query's users or similar items, in their order.
  std::vector<ItemList> answer(const ListQuery& query);

  struct Counts {
    uint64_t lists = 0;
    uint64_t fallbacks = 0;
    // These two count the ids of users and of history items, by Side, and those that the model does not know.
    std::array<uint64_t, 2> ids{};
    std::array<uint64_t, 2> unseen{};
  };
  Counts counts() const;

 private:
  std::optional<uint32_t> find(Side side, const std::string& id) const;
  uint32_t number_of(Side side, const std::string& id);
  ListOptions options_of(const ListQuery& query) const;
  std::vector<Event> events_of(const ListQuery& query);
  std::vector<uint32_t> similar_items(const ListQuery& query) const;

  Job job_;
  EventLog events_;  // Its last user and its last item stand for all that it does not know.
  Histories histories_;
  FrozenTowers towers_;
  Baselines baselines_;
  std::vector<bool> catalogue_;
  std::shared_ptr<const ItemScores> item_scores_;
  Recycler<SavedRecommender> recommenders_;
  mutable std::mutex mutex_;
  Counts counts_;
};

}  // namespace rectool
