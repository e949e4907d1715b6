#pragma once

#include "net/params/routing.h"

namespace rectool {

// How a server turns the changes of geo workers into one. Their mean is safe, but makes only one worker's progress;
// their sum overshoots wherever each worker has already gone most of the way. Block momentum (Chen and Huo 2016) takes
// the mean now and the rest of the sum over the next exchanges, by when the workers have pushed back on what was too
// far. A row that k workers touched gets the whole sum in the end. The dense weights get the square root of k times
// the mean, since a deep network is not stable at more.
class GeoMerge {
 public:
  GeoMerge(const Layout& layout, DenseRange range);

  // Replaces the sums with what every replica is to add. `workers` is how many of them trained, and `step` is what
  // the replicas stamp these rows with.
  void merge(ChangeSum& sum, uint32_t workers, uint64_t step);
  // Forgets the keys that the replicas forget, and counts them.
  size_t drop_idle(size_t table, uint64_t now, uint64_t idle) { return row_velocities_[table].drop_idle(now, idle); }

 private:
  const Layout& layout_;
  DenseRange range_;
  std::vector<float> dense_velocity_;
  std::vector<Table> row_velocities_;
  std::vector<float*> found_;
};

}  // namespace rectool
