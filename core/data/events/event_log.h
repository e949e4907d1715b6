#pragma once

#include "core/data/events/entities.h"
#include "core/data/split/holdout.h"

namespace rectool {

enum class EventRole : uint32_t {
  kTrained,
  kHeldOut,
  kEarlier,  // Only an earlier run's data has it. It is a part of histories, and is not trained on again.
};

struct Event {
  uint32_t user = 0;
  uint32_t item = 0;
  double time = 0;
  float weight = 1;
  EventRole role = EventRole::kTrained;
};

// Who has taken which item when: all that a model which retrieves items knows of its data. It is whole in memory.
struct EventLog {
  Entities users;
  Entities items;
  std::vector<Event> events;  // in the order of the data
  uint64_t skipped = 0;       // the rows of the data that are no events
  SplitName holdout;          // It says which events are held out, if any are.

  Entities& of(Side side) { return side == Side::kUser ? users : items; }
  const Entities& of(Side side) const { return side == Side::kUser ? users : items; }
  size_t count(EventRole role) const { return std::ranges::count(events, role, &Event::role); }

  // Adds another log's users and items, and gives its events in this one's numbers.
  std::vector<Event> adopt(const EventLog& other);
  // For each of `others`, gives the place of this log's event with the same user, item and time, if there is one. No
  // place is given twice.
  std::vector<std::optional<size_t>> match(std::span<const Event> others) const;
  // Makes this the log of a run that continues on newer data. An event that comes again is trained on again, but is
  // neither counted twice nor held out.
  void continue_with(const EventLog& newer);

  // Gives the share of the events in which a user takes an item again. Within one time, that does not count.
  double repeat_share() const;

  std::string to_bytes() const;
  static EventLog from_bytes(std::string_view bytes);
};

// Says whether the events differ in time, so that some come before others.
bool has_order(std::span<const Event> events);

}  // namespace rectool
