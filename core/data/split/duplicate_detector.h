#pragma once

#include <algorithm>

#include "core/data/key_sample.h"
#include "core/data/values/moments.h"

namespace rectool {

// Finds out what rows with equal features are. In a log with many columns they are copies of one event, and must stay
// on one side of a holdout. With few columns they are different events that are alike by chance, and to keep them
// together would validate only on combinations that were never trained on. Copies agree on the label, and chance
// does not.
class DuplicateDetector {
 public:
  void add(uint64_t row_hash, float label) {
    for (Moments& labels : rows_.add(row_hash)) labels.add(label);
  }

  bool hash_identifies_row() const {
    // Nothing is sent this many times, so such rows are alike by chance even if their labels agree.
    constexpr double kMaxCopies = 8;
    constexpr double kNegligibleShare = 0.01;
    Moments all;
    double within = 0;
    for (size_t number = 0; number < rows_.size(); ++number) {
      all.merge(rows_.tally(number));
      within += rows_.tally(number).scatter();
    }
    const auto different = static_cast<double>(rows_.size());
    const double repeats = all.count - different;
    if (repeats <= kNegligibleShare * all.count) return true;
    return all.count <= kMaxCopies * different && within / repeats < all.variance() / 2;
  }

 private:
  KeySample<Moments> rows_{32'768, 1};
};

}  // namespace rectool
