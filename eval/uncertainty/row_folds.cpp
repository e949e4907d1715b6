#include "eval/uncertainty/row_folds.h"

#include <bit>

namespace rectool {

void RowFolds::add(const Batch& batch, const Outputs& outputs) {
  for (size_t row = 0; row < batch->rows; ++row, ++places_) {
    const uint64_t unit = config_.unit_of(places_, batch->groups[row]);
    if (!is_in(config_.part, unit)) continue;
    folds_.of(unit).add_rows(batch, outputs, row, 1);
    digest_ =
        substream(digest_ + unit + batch->record_of(row).line, std::bit_cast<uint32_t>(batch->labels.front()[row]));
    ++rows_;
  }
}

FoldedMetrics RowFolds::measure() const {
  FoldedMetrics metrics = folds_.measure([](Evaluation& evaluation) { return evaluation.report(); });
  metrics.rows = rows_;
  metrics.digest = digest_;
  return metrics;
}

}  // namespace rectool
