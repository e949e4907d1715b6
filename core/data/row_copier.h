#pragma once

#include "core/data/column_writer.h"

namespace rectool {

// One row of a batch.
struct RowOf {
  const BatchContents* batch;
  size_t row;

  float number(size_t column, const Schema& schema) const { return batch->dense[row * schema.dense_width() + column]; }
};

// Writes a batch from values that have been validated already. Its rows have no text behind them.
class RowCopier {
 public:
  // `places` are the batch's `step_places`. The spec and the source must outlive the batch.
  RowCopier(const RowSpec& spec, const Source& source, size_t rows, std::vector<uint32_t> places = {})
      : schema_(spec.schema),
        rows_(rows),
        writer_(spec, empty_contents(source, rows, std::move(places)), keys_),
        columns_(writer_, 0, rows) {}

  // Gives each row the keys that list_keys(row, add) names.
  template <class ListKeys>
  void write_slot(size_t slot, const ListKeys& list_keys) {
    for (size_t row = 0; row < rows_; ++row) {
      list_keys(row, [&](Key key) { require(columns_.add_key(slot, key)); });
      columns_.end_keys(row, slot);
    }
  }

  // Gives each row the entries of the RowOf that origin(row) names.
  template <class Origin>
  void copy_slot(size_t slot, const Origin& origin) {
    write_slot(slot, [&](size_t row, const auto& add) {
      const RowOf from = origin(row);
      const SlotEntries& entries = from.batch->sparse[slot];
      const std::vector<Key>& keys = from.batch->keys[schema_.sparse[slot].table];
      for (size_t entry = entries.start(from.row); entry < entries.start(from.row + 1); ++entry) {
        add(keys[entries.indices[entry]]);
        if (!entries.values.empty()) require(columns_.add_key_weight(slot, entries.values[entry]));
      }
    });
  }

  // Takes number_at(i) for each column i of the dense matrix.
  template <class NumberAt>
  void write_numbers(size_t row, const NumberAt& number_at) {
    require(columns_.set_numbers(row, number_at));
  }

  // Copies the labels, and all else by which a row's score is judged.
  void copy_labels(size_t row, RowOf from) {
    for (size_t label = 0; label < schema_.labels.size(); ++label)
      require(columns_.set_label(row, label, from.batch->labels[label][from.row]));
    require(columns_.set_weight(row, from.batch->weights[from.row]));
    columns_.set_group(row, from.batch->groups[from.row]);
  }

  Batch finish(const KeySets& earlier = {}) {
    columns_.finish();
    return writer_.finish(earlier);
  }

 private:
  static Recycler<BatchContents>::Handle empty_contents(const Source& source, size_t rows,
                                                        std::vector<uint32_t> places) {
    Recycler<BatchContents>::Handle contents = Recycler<BatchContents>::single_use();
    contents->records.assign(rows, {.source = &source});
    contents->step_places = std::move(places);
    return contents;
  }

  static void require(bool is_valid) {
    if (!is_valid) throw std::logic_error("a value that was valid has been refused");
  }

  const Schema& schema_;
  size_t rows_;
  RowWriter::KeyLists keys_;
  RowWriter writer_;
  ColumnWriter columns_;
};

}  // namespace rectool
