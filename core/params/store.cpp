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
  floats_ = values;
  return floats_;
}

void RowBlock::append(const RowBlock& other, size_t row, size_t row_floats) {
  keys.push_back(other.keys[row]);
  steps.push_back(other.steps[row]);
  const std::span<const float> added = std::span(other.values).subspan(row * row_floats, row_floats);
  values.insert(values.end(), added.begin(), added.end());
}

std::vector<KeySets> cut_into_parts(const KeySets& keys, const std::function<size_t(size_t table)>& most) {
  std::vector<KeySets> parts;
  for (size_t table = 0; table < keys.size(); ++table) {
    for (std::span<const Key> rest = keys[table]; !rest.empty();) {
      const std::span<const Key> part = rest.first(std::min(most(table), rest.size()));
      parts.emplace_back(keys.size())[table].assign(part.begin(), part.end());
      rest = rest.subspan(part.size());
    }
  }
  return parts;
}

}  // namespace rectool
