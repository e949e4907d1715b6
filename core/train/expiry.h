#pragma once

#include "core/train/observer.h"
#include "core/train/run_context.h"

namespace rectool {

// Drops the rows that have been idle for their table's `expire_after` steps. It looks each time that so many steps have
// passed, which costs a constant per row, and after an epoch's last step.
class Expiry final : public Observer {
 public:
  Expiry(const RunContext& context, const Schema& schema, uint64_t step);

  Stage stage() const override { return Stage::kPush; }
  bool is_due(const TrainState& state) const override;
  void on_due(TrainState& state) override { sweep(state, false); }
  void after_last_step(TrainState& state) override { sweep(state, true); }

 private:
  struct ExpiringTable {
    size_t table;
    uint64_t steps;
    uint64_t swept_at;

    bool is_due(uint64_t step) const { return step / steps > swept_at / steps; }
  };

  void sweep(TrainState& state, bool all);

  ParameterStore& store_;
  std::vector<ExpiringTable> expiring_;
};

// What a run has done to a table.
struct TableGrowth {
  uint64_t rows = 0;
  uint64_t added = 0;
  uint64_t dropped = 0;
};

// Gives the growth of each table. The store must have been drained.
std::vector<TableGrowth> growth_of(const TrainState& state, ParameterStore& store);

}  // namespace rectool
