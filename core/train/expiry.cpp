#include "core/train/expiry.h"

namespace rectool {

Expiry::Expiry(const RunContext& context, const Schema& schema, uint64_t step) : store_(context.store) {
  for (const SparseSlot& slot : schema.sparse) {
    if (slot.expire_after) expiring_.push_back({slot.table, *slot.expire_after, step});
  }
}

bool Expiry::is_due(const TrainState& state) const {
  return std::ranges::any_of(expiring_, [&](const ExpiringTable& expiring) { return expiring.is_due(state.step); });
}

void Expiry::sweep(TrainState& state, bool all) {
  if (expiring_.empty()) return;
  store_.drain();
  for (ExpiringTable& expiring : expiring_) {
    if (!all && !expiring.is_due(state.step)) continue;
    state.dropped_rows[expiring.table] += store_.drop_idle_rows(expiring.table, expiring.steps);
    expiring.swept_at = state.step;
  }
}

std::vector<TableGrowth> growth_of(const TrainState& state, ParameterStore& store) {
  std::vector<TableGrowth> tables;
  for (size_t table = 0; table < store.layout().tables.size(); ++table) {
    const uint64_t rows = store.row_count(table);
    tables.push_back({rows, rows + state.dropped_rows[table] - state.inherited_rows[table], state.dropped_rows[table]});
  }
  return tables;
}

}  // namespace rectool
