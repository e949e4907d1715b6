#include "core/model/sequence_index.h"

#include "core/base/error.h"
#include "kernels/random.h"

namespace rectool {

void SequenceIndex::cut_rows(const Sequence& sequence, const Batch& batch, std::span<const SequenceIndex> earlier) {
  const auto start_of = [&](size_t row) -> size_t {
    if (sequence.kind == Sequence::Kind::kSlot) return batch->sparse[sequence.source].start(row);
    if (sequence.kind == Sequence::Kind::kFields) return row * sequence.source;
    return earlier[sequence.source].host_.offsets[row] + row;
  };
  if (start_of(batch->rows) >= kNoRow)
    throw ConfigError("one batch has over 4 billion entries\n  lower train.batch_size");
  host_.offsets.resize(batch->rows + 1);
  for (size_t row = 0; row <= batch->rows; ++row) host_.offsets[row] = start_of(row);
}

void SequenceIndex::describe_entries(size_t longest, std::span<const uint32_t> row_positions) {
  const size_t count = std::max<size_t>(host_.offsets.back(), 1);
  for (auto* rows : {&host_.owners, &host_.rows_of_last}) rows->assign(count, kNoRow);
  for (auto* numbers : {&host_.places, &host_.places_from_end, &host_.positions}) numbers->assign(count, 0);
  host_.last_entries.assign(row_positions.size(), kNoRow);
  host_.shares.assign(row_positions.size(), 0);
  for (uint32_t row = 0; row < row_positions.size(); ++row) {
    const uint32_t first = host_.offsets[row];
    const uint32_t end = host_.offsets[row + 1];
    if (first == end) continue;
    host_.last_entries[row] = end - 1;
    host_.rows_of_last[end - 1] = row;
    host_.shares[row] = 1 / static_cast<float>(end - first);
    for (uint32_t entry = first; entry < end; ++entry) {
      host_.owners[entry] = row;
      host_.places[entry] = std::min<size_t>(entry - first, longest - 1);
      host_.places_from_end[entry] = std::min<size_t>(end - 1 - entry, longest - 1);
      host_.positions[entry] = row_positions[row] * kGolden32 + (entry - first);
    }
  }
}

// Each earlier row has added one entry.
void SequenceIndex::match_source(const SequenceIndex& source) {
  host_.source_entries.assign(entries(), kNoRow);
  host_.entries_of_source.assign(source.entries(), kNoRow);
  for (uint32_t entry = 0; entry < source.host_.offsets.back(); ++entry) {
    host_.entries_of_source[entry] = entry + source.host_.owners[entry];
    host_.source_entries[host_.entries_of_source[entry]] = entry;
  }
}

void SequenceIndex::build(const Sequence& sequence, const Batch& batch, std::span<const uint32_t> row_positions,
                          std::span<const SequenceIndex> earlier, Backend& backend) {
  cut_rows(sequence, batch, earlier);
  describe_entries(sequence.longest, row_positions);
  if (sequence.kind == Sequence::Kind::kExtended) match_source(earlier[sequence.source]);

  const auto stage = [&](const auto& host) { return backend.stage(std::span(host)); };
  segments = {stage(host_.offsets), stage(host_.owners), batch->rows};
  last_entries = stage(host_.last_entries);
  shares = packed(stage(host_.shares), batch->rows, 1);
  rows_of_last = stage(host_.rows_of_last);
  places = stage(host_.places);
  places_from_end = stage(host_.places_from_end);
  positions = stage(host_.positions);
  source_entries = stage(host_.source_entries);
  entries_of_source = stage(host_.entries_of_source);
}

}  // namespace rectool
