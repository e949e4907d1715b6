#pragma once

#include "core/data/batch.h"
#include "core/model/graph.h"
#include "kernels/backend.h"

namespace rectool {

// Relates the entries of one of a graph's sequences to the rows of one batch. The arrays are in the backend's memory,
// and kNoRow stands for what does not exist.
//
// If no row has an entry, there is still one, which belongs to no row. Its gradient is zero, so the operators that work
// on any matrix need no special case, and their parameters get zeros.
class SequenceIndex {
 public:
  // `earlier` has the indexes of the sequences before this one. `row_positions` has each row's place in the step.
  void build(const Sequence& sequence, const Batch& batch, std::span<const uint32_t> row_positions,
             std::span<const SequenceIndex> earlier, Backend& backend);

  size_t entries() const { return host_.owners.size(); }
  bool is_empty() const { return host_.offsets.back() == 0; }

  Segments segments;
  // These two are by row.
  const uint32_t* last_entries = nullptr;
  ConstMatrix shares;  // one over the number of entries
  // These five are by entry.
  const uint32_t* rows_of_last = nullptr;  // the row, if the entry is its last
  const uint32_t* places = nullptr;        // Both kinds of place stop at the sequence's `longest`.
  const uint32_t* places_from_end = nullptr;
  const uint32_t* positions = nullptr;  // For dropout, they depend only on the row's position and the entry's place.
  const uint32_t* source_entries = nullptr;
  // For an extended sequence, it is the inverse of `source_entries`.
  const uint32_t* entries_of_source = nullptr;

 private:
  void cut_rows(const Sequence& sequence, const Batch& batch, std::span<const SequenceIndex> earlier);
  void describe_entries(size_t longest, std::span<const uint32_t> row_positions);
  void match_source(const SequenceIndex& source);

  struct {
    std::vector<uint32_t> offsets, owners, last_entries, rows_of_last, places, places_from_end, positions;
    std::vector<uint32_t> source_entries, entries_of_source;
    std::vector<float> shares;
  } host_;
};

}  // namespace rectool
