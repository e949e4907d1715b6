#pragma once

#include "core/data/events/histories.h"

namespace rectool {

// Different items that stand for the whole catalogue in a softmax.
struct Negatives {
  std::vector<uint32_t> items;
  std::vector<float> log_weights;  // Each is the log of how many items of the catalogue that one stands for.
};

// Draws among the items that have events, and more often the common ones. An item that is common enough is in every
// sample, so a small catalogue is not sampled at all.
class NegativeSampler {
 public:
  NegativeSampler(const Histories& histories, size_t count);

  Negatives draw(uint64_t seed) const;

 private:
  std::vector<uint32_t> items_;  // the commonest first
  size_t certain_ = 0;           // So many of them are always drawn.
  size_t draws_ = 0;             // among the others
  // For each of the others, its expected draws and those of all before it.
  std::vector<double> cumulative_;
};

}  // namespace rectool
