#pragma once

#include <mutex>

#include "core/data/batch.h"
#include "core/scoring/frozen_model.h"

namespace rectool {

// Counts what a model has been given, so that a drift from its training data shows. Any number of threads may call it.
class SlotCounts {
 public:
  struct Slot {
    std::string name;
    bool is_sparse = false;
    uint64_t missing = 0;  // rows
    uint64_t values = 0;
    uint64_t unseen = 0;  // values that have no row in the table
  };
  struct Totals {
    uint64_t rows = 0;
    uint64_t bad_rows = 0;
    std::vector<Slot> slots;
  };

  // The model must outlive the object.
  explicit SlotCounts(const FrozenModel& model);

  void add(const Batch& batch);
  Totals totals() const;

 private:
  const FrozenModel& model_;
  mutable std::mutex mutex_;
  Totals totals_;
};

}  // namespace rectool
