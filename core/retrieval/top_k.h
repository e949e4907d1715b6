#pragma once

#include <functional>
#include <limits>
#include <span>
#include <vector>

#include "kernels/matrix.h"
#include "kernels/thread_pool.h"

namespace rectool {

struct Hit {
  uint32_t item = 0;
  float score = 0;
};
// The best comes first.
using Hits = std::vector<Hit>;

// An item to whose score this is added is never returned.
inline constexpr float kExcluded = -std::numeric_limits<float>::infinity();

// What one query adds to the score of one item.
struct Adjustment {
  uint32_t item = 0;
  float bonus = 0;
};

// Collects the best items of one query, from blocks of scores. Equal scores are ordered by a hash of the item's number,
// so that a model which knows nothing gains nothing from the order of the items.
class BestItems {
 public:
  BestItems(size_t count, std::vector<Adjustment> adjustments);

  // Takes the scores of the items from `first` on, and may change them. Blocks must come in ascending order.
  void add(size_t first, std::span<float> scores);
  Hits take();

 private:
  void consider(Hit hit);

  size_t count_;
  std::vector<Adjustment> adjustments_;  // those that are still to come, the next one last
  Hits heap_;                            // the worst first
  float least_ = std::numeric_limits<float>::lowest();
};

// For each query, the `count` items with the largest products. The matrices are on the host, and must be finite.
struct TopK {
  ConstMatrix queries;
  ConstMatrix items;
  size_t count = 0;
  const float* item_biases = nullptr;  // If there are any, each is added to its item's scores.
  // Several threads call it at once.
  std::function<std::vector<Adjustment>(size_t query)> adjustments_of;
};

// The result is exact, and does not depend on the threads or on the other queries.
std::vector<Hits> find_top_k(const TopK& search, ThreadPool& pool);

// Scales each row to the length 1, so that products are cosines. A row of zeros stays as it is.
std::vector<float> unit_rows(ConstMatrix vectors);

}  // namespace rectool
