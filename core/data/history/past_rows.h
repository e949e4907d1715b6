#pragma once

#include "core/base/bytes.h"
#include "core/data/batch.h"
#include "core/data/key_map.h"

namespace rectool {

// The rows from which the slots with `history_of` are filled: a run's training rows that have a user and a time. If the
// first label is binary, only the positive ones count. Any number of threads may read it.
class PastRows {
 public:
  // One row, with its value of each slot that has a history.
  struct Row {
    Key user = 0;
    double time = 0;
    uint32_t first_value = 0;
    uint32_t is_held_out = 0;
  };

  // Rows of one user and time keep the order that they have here.
  PastRows(std::vector<Row> rows, std::vector<Key> values, size_t width);

  size_t size() const { return rows_.size(); }
  size_t users() const { return ranges_.size(); }
  // Gives the last `longest` of the user's rows that are strictly before the time, the oldest first.
  std::span<const Row> before(Key user, double time, size_t longest) const;
  std::span<const Key> values_of(const Row& row) const { return std::span(values_).subspan(row.first_value, width_); }

  PastRows without_held_out() const;
  // Adds the rows of an earlier run. One that this run has too is not counted twice.
  PastRows after(const PastRows& earlier) const;

  std::string to_bytes() const;
  static PastRows from_bytes(std::string_view bytes, const Schema& schema);

 private:
  struct Range {
    uint32_t first = 0;
    uint32_t count = 0;
  };

  std::vector<Row> rows_;  // by user, and then by time
  std::vector<Key> values_;
  size_t width_;
  KeyMap<Range> ranges_;
};

// Lists the slots that have `history_of`.
std::vector<size_t> history_slots(const Schema& schema);

}  // namespace rectool
