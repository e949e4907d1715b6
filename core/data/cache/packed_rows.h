#pragma once

#include "core/base/bytes.h"
#include "core/data/cache/packed_layout.h"
#include "core/data/column_writer.h"
#include "core/data/dataset.h"

namespace rectool {

// Writes the records in the form of packed_layout.h, which is decoded several times faster than text. A bad
// record stays text, so it gives the same problem each time that it is read.
void pack_records(const Dataset& dataset, std::span<const Record> records, ByteWriter& out);
// Reads one of them again. The result points into the bytes of the reader.
Record take_packed_record(ByteReader& reader, const Source& source);

// This share of the records keeps its text as well, so that a run's profile can see how the values are written.
inline constexpr double kShareKeptAsText = 1.0 / 16;
bool keeps_text(const Record& record);

// Gives packed records to a RowWriter. Bytes that do not fit the schema are an IoError.
class PackedDecoder {
 public:
  PackedDecoder(const Schema& schema, RowWriter& writer) : schema_(schema), layout_(schema), writer_(writer) {}

  // Decodes some of the packed records from `first` on, and returns how many.
  size_t decode_rows(size_t first);

 private:
  // This many rows stay in the processor's cache from one column to the next.
  static constexpr size_t kRowsAtOnce = 32;

  void decode_numbers(const Record& record, size_t row, ColumnWriter& columns) const;
  // `rests` has, for each row, the place where this slot's part of varying length starts.
  template <class StoredKey>
  void decode_keys(size_t slot, std::span<const Record> rows, std::span<size_t> rests, ColumnWriter& columns) const;

  const Schema& schema_;
  PackedLayout layout_;
  RowWriter& writer_;
};

}  // namespace rectool
