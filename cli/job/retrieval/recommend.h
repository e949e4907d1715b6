#pragma once

#include "cli/job/retrieval/saved_recommender.h"
#include "core/retrieval/user_lists.h"

namespace rectool {

// Says whose lists are wanted. By default they are those of the users of the model's request's data, or else of all.
struct ListRequest {
  uint64_t top = 10;
  std::optional<std::string> users;  // a file of ids
  Names similar;
  bool similar_to_all = false;
  ListFilters filters;

  bool is_for_items() const { return similar_to_all || !similar.empty(); }
};

// Makes the lists of one request.
class ListMaker {
 public:
  // Reads all the inputs. The arguments must outlive the object.
  ListMaker(const SavedModel& model, const ListRequest& request, Log& log);

  const Entities& owners() const { return events_.of(request_.is_for_items() ? Side::kItem : Side::kUser); }
  const Entities& items() const { return events_.items; }
  // These are the files of the request, which no output may replace.
  const DataFiles& inputs() const { return inputs_; }
  size_t size() const { return owners_.size(); }

  // Calls `take` for some lists at a time, in the order of the request.
  void make(const std::function<void(std::span<const ItemList>)>& take);

 private:
  void add_new_events();
  void choose_listed_users();
  void choose_items();
  std::vector<ListOwner> with_added_events(std::span<const uint32_t> users) const;

  const SavedModel& model_;
  const ListRequest& request_;
  Log& log_;
  EventLog events_;
  DataFiles inputs_;
  std::vector<Event> added_;  // by user
  std::vector<uint32_t> owners_;
  std::optional<Histories> histories_;
  ListOptions options_;
};

}  // namespace rectool
