#pragma once

#include "core/data/columns.h"

namespace rectool {

class PastRows;

// Says which keys may have a row. Any number of threads may call it.
class KeyFilter {
 public:
  KeyFilter() = default;
  KeyFilter(const KeyFilter&) = delete;
  KeyFilter& operator=(const KeyFilter&) = delete;
  virtual ~KeyFilter() = default;

  virtual std::vector<bool> admits(size_t table, std::span<const Key> keys) const = 0;
};

// All that a RowWriter needs to know, wherever the rows come from.
struct RowSpec {
  // Without `labelled`, rows need no label, weight or group. The `kept` columns are passed through as text.
  RowSpec(Schema row_schema, bool is_labelled, const Names& kept)
      : schema(std::move(row_schema)), labelled(is_labelled), columns(schema, labelled, kept) {}

  Schema schema;
  bool labelled;
  Columns columns;
  bool keep_raw_values = false;             // whether batches have their `raw_values`
  bool profiled = false;                    // whether batches have their `unknown_names`, `is_missing` and `largest_id`
  bool hashes_rows = false;                 // whether batches have their `row_hashes`
  float negative_weight = 1;                // how many rows a negative row stands for, if negatives were down-sampled
  std::shared_ptr<const KeyFilter> filter;  // The keys that it refuses read as zeros.
  std::shared_ptr<const PastRows> past;     // Without it, the slots that have `history_of` stay empty.
  // For its history, a row without a time counts as the latest. In training it is the oldest, since it has no known
  // past.
  bool is_training_data = false;
};

}  // namespace rectool
