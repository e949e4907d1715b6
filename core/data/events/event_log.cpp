#include "core/data/events/event_log.h"

#include <numeric>
#include <tuple>

namespace rectool {
namespace {

auto identity_of_event(const Event& event) { return std::tuple(event.user, event.item, event.time); }

std::vector<uint32_t> places_by_identity(std::span<const Event> events) {
  std::vector<uint32_t> places(events.size());
  std::iota(places.begin(), places.end(), 0);
  std::ranges::stable_sort(places, {}, [&](uint32_t place) { return identity_of_event(events[place]); });
  return places;
}

std::vector<uint32_t> add_all(const Entities& from, Entities& to) {
  std::vector<uint32_t> numbers;
  for (uint32_t number = 0; number < from.size(); ++number)
    numbers.push_back(to.add(from.key(number), from.id(number)));
  return numbers;
}

}  // namespace

bool has_order(std::span<const Event> events) {
  return std::ranges::adjacent_find(events, std::not_equal_to(), &Event::time) != events.end();
}

std::vector<Event> EventLog::adopt(const EventLog& other) {
  const std::vector<uint32_t> user_numbers = add_all(other.users, users);
  const std::vector<uint32_t> item_numbers = add_all(other.items, items);
  std::vector<Event> adopted = other.events;
  for (Event& event : adopted) {
    event.user = user_numbers[event.user];
    event.item = item_numbers[event.item];
  }
  return adopted;
}

std::vector<std::optional<size_t>> EventLog::match(std::span<const Event> others) const {
  std::vector<std::optional<size_t>> matches(others.size());
  const std::vector<uint32_t> own = places_by_identity(events);
  auto next = own.begin();
  for (const uint32_t other : places_by_identity(others)) {
    const auto wanted = identity_of_event(others[other]);
    while (next != own.end() && identity_of_event(events[*next]) < wanted) ++next;
    if (next != own.end() && identity_of_event(events[*next]) == wanted) matches[other] = *next++;
  }
  return matches;
}

void EventLog::continue_with(const EventLog& newer) {
  for (Event& event : events) event.role = EventRole::kEarlier;
  const std::vector<Event> added = adopt(newer);
  const std::vector<std::optional<size_t>> matches = match(added);
  for (size_t i = 0; i < added.size(); ++i) {
    if (matches[i]) {
      events[*matches[i]] = added[i];
      events[*matches[i]].role = EventRole::kTrained;
    } else {
      events.push_back(added[i]);
    }
  }
  skipped = newer.skipped;
  holdout = newer.holdout;
}

double EventLog::repeat_share() const {
  const bool is_ordered = has_order(events);
  const std::vector<uint32_t> places = places_by_identity(events);
  size_t repeats = 0;
  for (size_t i = 1; i < places.size(); ++i) {
    const Event& before = events[places[i - 1]];
    const Event& event = events[places[i]];
    if (event.user == before.user && event.item == before.item && (event.time != before.time || !is_ordered)) ++repeats;
  }
  return static_cast<double>(repeats) / static_cast<double>(std::max<size_t>(events.size(), 1));
}

std::string EventLog::to_bytes() const {
  ByteWriter out;
  users.write(out);
  items.write(out);
  return out.put_array(events).put(skipped).put_array(holdout.by).put_array(holdout.description).take();
}

EventLog EventLog::from_bytes(std::string_view bytes) {
  ByteReader in(bytes);
  EventLog log{Entities::read(in),
               Entities::read(in),
               in.get_array<std::vector<Event>>(),
               in.get<uint64_t>(),
               {in.get_text(), in.get_text()}};
  in.finish();
  for (const Event& event : log.events) {
    if (event.user >= log.users.size() || event.item >= log.items.size())
      throw IoError("the stored events are damaged: one names a user or an item that is not there");
  }
  return log;
}

}  // namespace rectool
