#include "core/data/events/histories.h"

#include <numeric>

#include "kernels/matrix.h"

namespace rectool {
namespace {

std::vector<uint32_t> starts_by(uint32_t Event::*owner, std::span<const Event> events, size_t owners) {
  std::vector<uint32_t> starts(owners + 1);
  for (const Event& event : events) ++starts[event.*owner + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  return starts;
}

}  // namespace

Histories::Histories(const EventLog& log, Rows rows) : is_ordered_(has_order(log.events)) {
  std::vector<Event> events = log.events;
  if (rows == Rows::kNotHeldOut)
    std::erase_if(events, [](const Event& each) { return each.role == EventRole::kHeldOut; });
  if (!std::ranges::is_sorted(events, {}, &Event::time)) std::ranges::stable_sort(events, {}, &Event::time);
  user_starts_ = starts_by(&Event::user, events, log.users.size());
  item_starts_ = starts_by(&Event::item, events, log.items.size());
  visits_.resize(events.size());
  item_places_.resize(events.size());

  std::vector<uint32_t> next_of_user = user_starts_;
  std::vector<uint32_t> next_of_item = item_starts_;
  uint32_t moment = 0;
  for (uint32_t place = 0; place < events.size(); ++place) {
    const Event& event = events[place];
    if (!is_ordered_ || event.time != events[moment].time) moment = place;
    visits_[next_of_user[event.user]++] = {event.time, event.item, moment, event.weight, event.role};
    item_places_[next_of_item[event.item]++] = place;
    times_.push_back(event.time);
  }
}

Histories::Popularity Histories::popularity(uint32_t item, uint32_t moment) const {
  const std::span<const uint32_t> places = std::span(item_places_).subspan(item_starts_[item], count(item));
  const auto before = [&](uint32_t place) -> uint32_t {
    return std::ranges::lower_bound(places, place) - places.begin();
  };
  const uint32_t all = before(moment);
  const auto in_last = [&](size_t part) {
    return all - before(moment - std::min<size_t>(moment, ceil_div(end(), part)));
  };
  return {in_last(50), in_last(10), all};
}

}  // namespace rectool
