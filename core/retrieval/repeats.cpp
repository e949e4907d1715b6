#include "core/retrieval/repeats.h"

#include <bit>

#include "core/data/key_numbering.h"
#include "core/model/graph.h"

namespace rectool {
namespace {

constexpr uint32_t kCountBins = 8;
constexpr uint32_t kAgeBins = 12;
// These are the starts of the four groups of weights.
constexpr uint32_t kByCount = 0;
constexpr uint32_t kByCountAndOccasions = kByCount + kCountBins;
constexpr uint32_t kByCountAndLast = kByCountAndOccasions + kCountBins * kCountBins;
constexpr uint32_t kByAge = kByCountAndLast + kCountBins * kCountBins;
static_assert(kByAge + kAgeBins == RetrievalHead::kRepeatWeights);

// The bins hold 1, 2, 3, 4 to 5, 6 to 9, 10 to 17, 18 to 33, and more.
uint32_t bin_of_count(uint32_t count) {
  return count == 1 ? 0 : std::min<uint32_t>(1 + std::bit_width(count - 2), kCountBins - 1);
}

// An occasion is one time of a user, such as a basket. They are numbered back from the latest, which is 1.
struct Occasions {
  uint32_t count = 0;
  uint32_t latest = 0;
  uint32_t earliest = 0;
  uint32_t latest_moment = 0;
};

}  // namespace

std::vector<Repeat> find_repeats(const UserState& user, const Histories& histories) {
  const std::span<const Visit> history = user.history.last(std::min(user.history.size(), kLongestRepeatHistory));
  std::vector<Key> items;
  for (const Visit& visit : history) items.push_back(visit.item);
  std::vector<uint32_t> numbers(items.size());
  thread_local KeyNumbering numbering;
  numbering.restart();
  numbering.number(items, numbers);

  std::vector<Occasions> by_item(numbering.keys().size());
  uint32_t occasion = 0;
  for (size_t i = history.size(); i-- > 0;) {
    if (occasion == 0 || !histories.is_ordered() || history[i].time != history[i + 1].time) ++occasion;
    Occasions& seen = by_item[numbers[i]];
    if (seen.count == 0) seen = {.latest = occasion, .latest_moment = history[i].moment};
    if (std::exchange(seen.earliest, occasion) != occasion) ++seen.count;
  }

  std::vector<Repeat> repeats;
  for (size_t number = 0; number < by_item.size(); ++number) {
    const Occasions& seen = by_item[number];
    const uint32_t count = bin_of_count(seen.count);
    uint32_t last = 0;
    uint32_t age = 0;
    if (histories.is_ordered()) {
      last = bin_of_count(seen.latest);
      // An age counts the events of all users, so it needs no unit of time.
      const uint32_t events_since = user.moment - std::min(user.moment, seen.latest_moment);
      age = std::min<uint32_t>(std::bit_width(histories.end() / (events_since + 1)), kAgeBins - 1);
    }
    repeats.push_back({static_cast<uint32_t>(numbering.keys()[number]),
                       {kByCount + count, kByCountAndOccasions + count * kCountBins + bin_of_count(occasion),
                        kByCountAndLast + count * kCountBins + last, kByAge + age}});
  }
  return repeats;
}

}  // namespace rectool
