#include "eval/uncertainty/row_folds.h"

#include <bit>

namespace rectool {

void RowFolds::add(const Batch& batch, const Outputs& outputs, std::span<const Key> units) {
  for (size_t row = 0; row < batch->rows; ++row, ++places_) {
    if (!config_.measures(places_, batch->groups[row])) continue;
    folds_.of(units.empty() ? places_ : units[row]).add_rows(batch, outputs, row, 1);
    digest_ = substream(digest_ + batch->record_of(row).line, std::bit_cast<uint32_t>(batch->labels.front()[row]));
    ++rows_;
  }
}

FoldedMetrics RowFolds::measure() const {
  FoldedMetrics metrics = folds_.measure([](Evaluation& evaluation) { return evaluation.report(); });
  metrics.rows = rows_;
  metrics.digest = digest_;
  return metrics;
}

std::vector<Key> units_of(const Batch& batch) {
  std::vector<Key> units;
  if (batch->kept.empty()) return units;
  for (const uint32_t position : batch->positions) units.push_back(key_of(batch->kept[position]));
  return units;
}

}  // namespace rectool
