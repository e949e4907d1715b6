#pragma once

#include "core/data/row_writer.h"

namespace rectool {

// Adds several rows to a RowWriter's batch, a column at a time. It is for binary data that ought to be valid already,
// so it does not explain a bad value: the call returns false, and the batch must then be abandoned. Rows are numbered
// from 0.
class ColumnWriter {
 public:
  // The rows are those of the records from `first_record` on.
  ColumnWriter(RowWriter& writer, size_t first_record, size_t rows)
      : writer_(writer),
        schema_(writer.schema_),
        batch_(writer.batch_),
        first_record_(first_record),
        first_row_(batch_.rows),
        rows_(rows) {
    if (first_row_ + rows > writer.capacity_) throw std::logic_error("the batch has no room for these rows");
  }

  [[nodiscard]] bool set_label(size_t row, size_t label, float value) {
    batch_.labels[label][first_row_ + row] = value;
    return schema_.labels[label].allows(value);
  }
  [[nodiscard]] bool set_weight(size_t row, float weight) {
    batch_.weights[first_row_ + row] = weight;
    return weight >= 0 && std::isfinite(weight);
  }
  void set_group(size_t row, Key key) { batch_.groups[first_row_ + row] = key; }
  [[nodiscard]] bool set_time(size_t row, double time) {
    if (!batch_.times.empty()) batch_.times[first_row_ + row] = time;
    return !std::isnan(time);
  }
  void count_unmatched(uint32_t joins) { writer_.count_unmatched(joins); }
  // Takes number_at(i) for each column i of the dense matrix. The numbers must have been transformed already.
  template <class NumberAt>
  [[nodiscard]] bool set_numbers(size_t row, const NumberAt& number_at) {
    const size_t width = writer_.dense_width_;
    float* const numbers = batch_.dense.data() + (first_row_ + row) * width;
    for (size_t i = 0; i < width; ++i) {
      numbers[i] = number_at(i);
      if (!std::isfinite(numbers[i])) return false;
    }
    return true;
  }
  void count_missing(size_t slot, size_t rows) { batch_.dense_missing[slot] += rows; }

  // Gives every row one key at once. If that is not possible it does nothing, and the keys can be added row by row.
  [[nodiscard]] bool try_set_single_keys(size_t slot, std::span<const Key> keys) {
    const SparseSlot& options = schema_.sparse[slot];
    if (!batch_.sparse[slot].offsets.empty() || options.weighted || options.vocab_file) return false;
    Key largest = 0;
    for (const Key key : keys) largest = std::max(largest, key);
    if (largest > options.last_key()) return false;
    writer_.keys_[slot].insert(writer_.keys_[slot].end(), keys.begin(), keys.end());
    return true;
  }
  // Otherwise a slot takes each row's keys, then their weights if it has any, and then `end_keys`.
  [[nodiscard]] bool add_key(size_t slot, Key key) {
    const SparseSlot& options = schema_.sparse[slot];
    writer_.keys_[slot].push_back(key);
    if (options.stands_for_missing(key)) return true;
    return key <= options.last_key() && (!options.vocab_file || std::ranges::binary_search(options.vocab, key));
  }
  [[nodiscard]] bool add_key_weight(size_t slot, float weight) {
    batch_.sparse[slot].values.push_back(weight);
    return std::isfinite(weight);
  }
  void end_keys(size_t row, size_t slot) { writer_.end_entries(slot, first_row_ + row); }

  void finish() {
    for (size_t row = 0; row < rows_; ++row) writer_.count_row(first_record_ + row);
  }

 private:
  RowWriter& writer_;
  const Schema& schema_;
  BatchContents& batch_;
  size_t first_record_;
  size_t first_row_;
  size_t rows_;
};

}  // namespace rectool
