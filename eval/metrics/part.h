#pragma once

#include "kernels/random.h"

namespace rectool {

// A search for settings chooses by one part of the validation data, and reports on the other.
enum class Part { kAll, kSearched, kReserved };

// The unit is the number of a row, a group or a user.
constexpr bool is_in(Part part, uint64_t unit) {
  constexpr double kReservedShare = 0.3;
  return part == Part::kAll || (unit_interval(substream(1, unit)) < kReservedShare) == (part == Part::kReserved);
}

}  // namespace rectool
