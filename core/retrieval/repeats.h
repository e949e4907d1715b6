#pragma once

#include "core/data/events/tower_inputs.h"

namespace rectool {

// A history counts up to this length for repeats, so that one very active user costs no more than many others.
inline constexpr size_t kLongestRepeatHistory = 1000;

// An item that a user has taken before. Its term in the score is the sum of some of the RetrievalHead's repeat weights,
// which stand for how often and how lately that was.
struct Repeat {
  uint32_t item = 0;
  std::array<uint32_t, 4> weights{};
};

// Lists the different items of the user's history. Any number of threads may call it.
std::vector<Repeat> find_repeats(const UserState& user, const Histories& histories);

}  // namespace rectool
