#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace rectool {

// How much of one worker's change to a row counts, when several have changed it without seeing each other's work. The
// model is one that multiplies a row of one table by a row of another, as word2vec does.
//
// A row's `movement` is the sum of the learning rates of all workers' updates to it. After little movement, each worker
// has made progress of its own, and the sum of their changes is right. After much, each has gone all the way to the
// same place, and the mean is right. In between, a row that nears its optimum exponentially gives the share.
class ChangeShare {
 public:
  // Past this much movement, the sum of the changes is too far from what one worker would have done.
  static constexpr double kMaxMovement = 10;

  ChangeShare(double movement, size_t workers);

  // `direction` is the unit vector along the mean of the other table's rows, or zeros. All those rows have a large part
  // in common, so a row settles far sooner in that direction than in any other.
  void apply(std::span<float> change, std::span<const float> direction) const;

 private:
  float across_;
  float along_;
};

// Gives the unit vector along the mean of the rows, or zeros.
std::vector<float> mean_direction(std::span<float* const> rows, size_t width);

}  // namespace rectool
