#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>
#include <vector>

namespace rectool {

// A batch has minus zero for a missing number of a slot with edges, and plus zero for a true 0. So the mark needs no
// room of its own, and whatever does not look for it reads 0, as in any other slot.
inline constexpr float kMissingNumber = -0.0F;
inline bool is_missing_mark(float number) {
  return std::bit_cast<uint32_t>(number) == std::bit_cast<uint32_t>(kMissingNumber);
}

// Chooses ascending edges among the values: quantiles of the rows, where most of the data is, and quantiles of the
// different values, which reach into a tail that a common value such as 0 would hide. If a few values repeat often,
// each is an edge. There is at least one.
std::vector<double> choose_edges(std::vector<double> values);

// A number's place among edges.
struct EdgePlace {
  uint32_t below = 0;  // an edge's index
  float share = 0;     // of the way from there to the next edge
};

// A number beyond the first or the last edge counts as that edge.
inline EdgePlace place_among(std::span<const float> edges, float number) {
  // With so few edges, counting is faster than a search with its branches.
  uint32_t reached = 0;
  for (const float edge : edges) reached += edge <= number ? 1 : 0;
  if (reached == 0) return {};
  if (reached == edges.size()) return {reached - 1, 0};
  const double low = edges[reached - 1];
  return {reached - 1, static_cast<float>((number - low) / (edges[reached] - low))};
}

}  // namespace rectool
