#pragma once

#include "core/retrieval/baselines.h"

namespace rectool {

struct ItemList {
  uint32_t owner = 0;  // a user, or the item that the others are similar to
  Hits hits;
  bool is_from_model = true;  // Otherwise it has the recent bestsellers.

  std::string_view source() const { return is_from_model ? "model" : "recent"; }
};

// A user who wants a list, and events of theirs that the histories may not have.
struct ListOwner {
  uint32_t user = 0;
  std::vector<Event> added;
};

// The added events change nobody else's list. One that the histories have already is not added again.
std::vector<ItemList> lists_for_users(std::span<const ListOwner> owners, const ListOptions& options,
                                      Recommender& recommender, const Histories& histories, const Baselines& baselines);
std::vector<ItemList> lists_for_items(std::span<const uint32_t> items, const ListOptions& options,
                                      Recommender& recommender);

}  // namespace rectool
