#pragma once

#include <algorithm>
#include <vector>

#include "kernels/random.h"

namespace rectool {

// Ranks from 0, with probability falling as rank^-1.15: the skew of real ids.
class Zipf {
 public:
  explicit Zipf(size_t count) {
    double total = 0;
    for (size_t rank = 1; rank <= count; ++rank)
      cumulative_.push_back(total += std::pow(static_cast<double>(rank), -1.15));
  }

  uint64_t draw(Random& random) const {
    return std::ranges::lower_bound(cumulative_, random.uniform() * cumulative_.back()) - cumulative_.begin();
  }

 private:
  std::vector<double> cumulative_;
};

}  // namespace rectool
