#include "core/model/number_encoder.h"

#include "core/data/values/quantiles.h"

namespace rectool {

std::span<const float> NumberEncoder::encode(std::span<const float> dense, size_t rows) {
  if (graph_.quantile_columns.empty()) return dense;
  input_.assign(dense.begin(), dense.end());
  offsets_.resize(rows + 1);
  for (size_t row = 0; row <= rows; ++row) offsets_[row] = 2 * row;
  indices_.resize(2 * rows * graph_.quantile_columns.size());
  factors_.resize(indices_.size());

  const size_t width = graph_.tensors[graph_.dense_input].width;
  size_t entry = 0;
  for (const auto& [column, edges] : graph_.quantile_columns) {
    const auto last = static_cast<uint32_t>(edges.size() - 1);
    const float rank_per_edge = 2 / static_cast<float>(std::max(last, 1U));
    for (size_t row = 0; row < rows; ++row, entry += 2) {
      float& number = input_[row * width + column];
      const bool is_missing = is_missing_mark(number);
      const EdgePlace place = is_missing ? EdgePlace{last + 1} : place_among(edges, number);
      indices_[entry] = place.below;
      indices_[entry + 1] = std::min(place.below + 1, last);
      factors_[entry] = 1 - place.share;
      factors_[entry + 1] = place.share;
      number = is_missing ? 0 : (static_cast<float>(place.below) + place.share) * rank_per_edge - 1;
    }
  }
  return input_;
}

}  // namespace rectool
