#include "core/data/batch_builder.h"

#include "core/data/cache/packed_rows.h"
#include "core/data/text/text_decoder.h"

namespace rectool {

Batch build_batch(const Dataset& dataset, std::vector<Record> records) {
  Recycler<BatchContents>::Handle contents = Recycler<BatchContents>::single_use();
  contents->records = std::move(records);
  return build_batch(dataset, std::move(contents));
}

Batch build_batch(const Dataset& dataset, Recycler<BatchContents>::Handle contents) {
  const std::vector<Record>& records = contents->records;
  // Offsets and indices have 32 bits, and a slot cannot have more entries than the batch has bytes.
  size_t bytes = 0;
  for (const Record& record : records) bytes += record.text.size() + record.packed.size();
  if (bytes > UINT32_MAX) throw ConfigError("one batch holds more than 4 GiB of text\n  lower train.batch_size");

  thread_local RowWriter::KeyLists keys;
  RowWriter writer(dataset, std::move(contents), keys);
  TextDecoder text(dataset, writer);
  PackedDecoder packed(dataset.schema, writer);
  for (size_t index = 0; index < records.size();) {
    if (records[index].is_packed()) {
      index += packed.decode_rows(index);
      continue;
    }
    // Shuffled records lie far apart in memory.
    constexpr size_t kRecordsAhead = 3;
    prefetch_start(records[std::min(index + kRecordsAhead, records.size() - 1)].text);
    writer.start_row(index);
    text.decode_row();
    writer.end_row();
    ++index;
  }
  return writer.finish();
}

}  // namespace rectool
