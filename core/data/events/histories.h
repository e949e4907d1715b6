#pragma once

#include <array>

#include "core/data/events/event_log.h"

namespace rectool {

// An event, within its user's history.
struct Visit {
  double time = 0;
  uint32_t item = 0;
  uint32_t moment = 0;  // how many events of the whole log came strictly before it
  float weight = 1;
  EventRole role = EventRole::kTrained;
};

// Some events of a log, arranged by user and by item. In a log without order, an event's moment is its place.
class Histories {
 public:
  enum class Rows { kAll, kNotHeldOut };
  // An item's events in the last fiftieth of the log, in the last tenth, and in all of it.
  using Popularity = std::array<uint32_t, 3>;

  Histories(const EventLog& log, Rows rows);

  size_t users() const { return user_starts_.size() - 1; }
  size_t items() const { return item_starts_.size() - 1; }
  bool is_ordered() const { return is_ordered_; }
  // Gives the moment after the last event.
  uint32_t end() const { return times_.size(); }
  uint32_t moment_of(double time) const { return std::ranges::lower_bound(times_, time) - times_.begin(); }

  // The oldest comes first.
  std::span<const Visit> of(uint32_t user) const {
    return std::span(visits_).subspan(user_starts_[user], user_starts_[user + 1] - user_starts_[user]);
  }
  uint32_t count(uint32_t item) const { return item_starts_[item + 1] - item_starts_[item]; }
  // Counts only the events before that moment.
  Popularity popularity(uint32_t item, uint32_t moment) const;

 private:
  bool is_ordered_;
  std::vector<double> times_;  // in ascending order
  std::vector<uint32_t> user_starts_;
  std::vector<Visit> visits_;
  std::vector<uint32_t> item_starts_;
  std::vector<uint32_t> item_places_;  // of each item's events among the `times_`
};

}  // namespace rectool
