#include "core/params/store.h"

namespace rectool {

void BatchRows::reshape(const Layout& layout, const KeySets& keys) {
  own_.resize(2 * measure(layout, keys));
  place(own_.data(), own_.data() + floats_);
}

size_t BatchRows::measure(const Layout& layout, const KeySets& keys) {
  tables_.clear();
  count_ = 0;
  size_t values = 0;
  for (size_t table = 0; table < keys.size(); ++table) {
    tables_.push_back({count_, values, keys[table].size(), layout.tables[table].width()});
    count_ += tables_.back().rows;
    values += tables_.back().rows * tables_.back().width;
  }
  return floats_ = values;
}

void RowBlock::append(const RowBlock& other, size_t row, size_t row_floats) {
  keys.push_back(other.keys[row]);
  steps.push_back(other.steps[row]);
  const std::span<const float> added = std::span(other.values).subspan(row * row_floats, row_floats);
  values.insert(values.end(), added.begin(), added.end());
}

}  // namespace rectool
