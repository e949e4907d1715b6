#include "core/train/engine.h"

#include <cmath>

#include "core/train/observer.h"

namespace rectool {

ScoreTotals score(const Engine& engine, const DatasetPtr& data,
                  const std::function<void(const Batch&, const Outputs&)>& take) {
  const size_t tables = data->schema.tables.size();
  ScoreTotals totals{.keys = std::vector<uint64_t>(tables), .unseen = std::vector<uint64_t>(tables)};
  BatchStream batches(data, {.batch_size = engine.batch_size}, engine.pool);
  while (!batches.done()) {
    if (engine.stop_signal != 0) throw Interrupted();
    const Batch batch = batches.next();
    Parameters& parameters = engine.store.pull(batch->keys, Access::kRead);
    const Outputs& outputs = engine.model.forward(batch, parameters);
    for (const std::vector<float>& predictions : outputs.predictions) {
      if (std::ranges::all_of(predictions, [](float x) { return std::isfinite(x); })) continue;
      throw DivergenceError(
          "a prediction is not finite: {}\n  look for extreme dense values there, or train with a lower rate",
          engine.model.locate_overflow(batch, data->schema));
    }
    take(batch, outputs);

    totals.rows += batch->rows;
    totals.skipped += batch->skipped();
    for (size_t table = 0; table < tables; ++table) {
      totals.keys[table] += batch->keys[table].size();
      totals.unseen[table] += parameters.unseen[table];
    }
    // A holdout is too small a sample to judge the files by, and training has judged them.
    if (data->split == Split::kHoldout) continue;
    check_skipped(data->bad_rows, totals.skipped, totals.rows + totals.skipped, batches.done(),
                  batches.first_problem());
  }
  warn_of_skipped(engine.log, totals.skipped, totals.rows + totals.skipped, batches.first_problem());
  return totals;
}

}  // namespace rectool
