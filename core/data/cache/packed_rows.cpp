#include "core/data/cache/packed_rows.h"

#include <array>
#include <cstring>

#include "core/data/text/text_decoder.h"

namespace rectool {
namespace {

// Absent slots take room too. A short row of a wide schema stays text, so that windows stay within their memory.
constexpr size_t kMaxGrowth = 4;

// These bytes have passed the cache's checksums, so only a forged file fails here.
[[noreturn]] void fail_on_packed_row(const Record& record) {
  throw IoError("{}: the cache's copy of this row does not fit the schema\n  empty the directory of data.cache",
                record.place());
}

void require_valid(bool holds, const Record& record) {
  if (!holds) fail_on_packed_row(record);
}

template <class T>
T value_at(const Record& record, size_t place) {
  T value;
  std::memcpy(&value, record.packed.data() + place, sizeof value);
  return value;
}

// Reads on from `place`, in the part of a row whose length varies.
template <class T>
T next_value(const Record& record, size_t& place) {
  require_valid(place + sizeof(T) <= record.packed.size(), record);
  place += sizeof(T);
  return value_at<T>(record, place - sizeof(T));
}

bool is_sampled(const Record& record) { return unit_interval(hash_text(record.text, record.line)) < kShareKeptAsText; }

// The writer's open row must be its first.
[[gnu::flatten]] void pack_row(const RowWriter& writer, const Schema& schema, const PackedLayout& layout,
                               ByteWriter& out) {
  const BatchContents& row = writer.contents();
  const RowWriter::KeyLists& keys = writer.keys();
  const auto put_key = [&](size_t slot, Key key) {
    layout.slots[slot].is_wide ? out.put(key) : out.put<uint32_t>(key);
  };
  for (const std::vector<float>& labels : row.labels) out.put(labels.front());
  if (schema.weight) out.put(row.weights.front());
  if (schema.group) out.put(row.groups.front());
  if (schema.time) out.put(row.times.front());
  if (!schema.joins.empty()) out.put(writer.unmatched());
  out.append(std::span(row.dense));
  for (size_t slot = 0; slot < keys.size(); ++slot) put_key(slot, keys[slot].empty() ? 0 : keys[slot].front());
  for (const std::vector<Key>& list : keys) out.put<uint8_t>(std::min<size_t>(list.size(), PackedLayout::kSeveralKeys));
  out.append(writer.missing_by_slot());

  for (size_t slot = 0; slot < keys.size(); ++slot) {
    if (keys[slot].size() > 1) {
      out.put<uint32_t>(keys[slot].size() - 1);
      for (const Key key : std::span(keys[slot]).subspan(1)) put_key(slot, key);
    }
    if (schema.sparse[slot].weighted) out.append(std::span(row.sparse[slot].values));
  }
}

}  // namespace

bool keeps_text(const Record& record) { return record.is_packed() ? record.can_be_split() : is_sampled(record); }

void pack_records(const Dataset& dataset, std::span<const Record> records, ByteWriter& out) {
  Recycler<BatchContents>::Handle contents = Recycler<BatchContents>::single_use();
  contents->records.assign(records.begin(), records.end());
  RowWriter::KeyLists keys;
  RowWriter writer(dataset, std::move(contents), keys, 1);
  TextDecoder decoder(dataset, writer);
  const PackedLayout layout(dataset.schema);
  for (size_t index = 0; index < records.size(); ++index) {
    const Record& record = records[index];
    writer.start_row(index);
    const bool is_columnar = record.source->columns != nullptr;
    const bool decodes = !record.is_packed() && (is_columnar || layout.rest <= kMaxGrowth * record.text.size());
    if (decodes) decoder.decode_row();
    const bool packs = decodes && writer.check_row();

    // A record that is packed already has text only if it was sampled.
    const bool is_whole = !record.is_packed() || is_columnar;
    const bool needs_text = !is_whole || (!packs && !record.is_packed()) || is_sampled(record);
    const std::string text = needs_text ? record.source->parser->text_of(record) : "";
    const size_t head_at = out.size();
    out.put(PackedRecordHead()).append(std::span(record.packed));
    if (packs) pack_row(writer, dataset.schema, layout, out);
    const size_t packed_bytes = out.size() - head_at - sizeof(PackedRecordHead);
    out.append(std::span(text));
    out.put_at(head_at,
               PackedRecordHead{record.line, static_cast<uint32_t>(packed_bytes), static_cast<uint32_t>(text.size())});
    writer.discard_row();
  }
}

Record take_packed_record(ByteReader& reader, const Source& source) {
  const auto head = reader.get<PackedRecordHead>();
  const std::string_view packed = reader.take_bytes(head.packed_bytes);
  return {reader.take_bytes(head.text_bytes), &source, head.line, packed};
}

size_t PackedDecoder::decode_rows(size_t first) {
  const std::span<const Record> ahead = std::span(writer_.contents().records).subspan(first);
  size_t count = 0;
  while (count < std::min(kRowsAtOnce, ahead.size()) && ahead[count].is_packed()) ++count;
  const std::span<const Record> rows = ahead.first(count);
  const size_t slots = schema_.sparse.size();

  // Shuffled records lie far apart in memory. The next ones are prefetched a few at a time between the columns, because
  // the processor stalls when it is asked for many at once.
  const std::span<const Record> later = ahead.subspan(count, std::min(count, ahead.size() - count));
  const auto prefetch_share = [&, shares = slots + 1](size_t share) {
    for (size_t i = later.size() * share / shares; i < later.size() * (share + 1) / shares; ++i)
      prefetch_start(later[i].packed);
  };

  ColumnWriter columns(writer_, first, count);
  prefetch_share(0);
  for (size_t row = 0; row < count; ++row) decode_numbers(rows[row], row, columns);
  std::array<size_t, kRowsAtOnce> rests{};
  rests.fill(layout_.rest);
  for (size_t slot = 0; slot < slots; ++slot) {
    prefetch_share(slot + 1);
    layout_.slots[slot].is_wide ? decode_keys<Key>(slot, rows, rests, columns)
                                : decode_keys<uint32_t>(slot, rows, rests, columns);
  }
  for (size_t row = 0; row < count; ++row) require_valid(rests[row] == rows[row].packed.size(), rows[row]);
  columns.finish();
  return count;
}

void PackedDecoder::decode_numbers(const Record& record, size_t row, ColumnWriter& columns) const {
  require_valid(record.packed.size() >= layout_.rest, record);
  for (size_t label = 0; label < schema_.labels.size(); ++label)
    require_valid(columns.set_label(row, label, value_at<float>(record, sizeof(float) * label)), record);
  if (schema_.weight) require_valid(columns.set_weight(row, value_at<float>(record, layout_.weight)), record);
  if (schema_.group) columns.set_group(row, value_at<Key>(record, layout_.group));
  if (schema_.time) require_valid(columns.set_time(row, value_at<double>(record, layout_.time)), record);
  if (!schema_.joins.empty()) columns.count_unmatched(value_at<uint32_t>(record, layout_.unmatched));
  const auto number_at = [&](size_t i) { return value_at<float>(record, layout_.dense + sizeof(float) * i); };
  require_valid(columns.set_numbers(row, number_at), record);
  for (size_t slot = 0; slot < schema_.dense.size(); ++slot)
    columns.count_missing(slot, value_at<uint8_t>(record, layout_.missing + slot) & 1);
}

template <class StoredKey>
void PackedDecoder::decode_keys(size_t slot, std::span<const Record> rows, std::span<size_t> rests,
                                ColumnWriter& columns) const {
  const size_t first_key_at = layout_.slots[slot].first_key;
  const size_t count_at = layout_.key_counts + slot;

  // The usual slot has one key in every row, and needs no branch for each row.
  std::array<Key, kRowsAtOnce> first_keys;
  unsigned irregular = 0;
  for (size_t row = 0; row < rows.size(); ++row) {
    first_keys[row] = value_at<StoredKey>(rows[row], first_key_at);
    irregular |= value_at<uint8_t>(rows[row], count_at) ^ PackedLayout::kOneKey;
  }
  if (irregular == 0 && columns.try_set_single_keys(slot, std::span(first_keys).first(rows.size()))) return;

  for (size_t row = 0; row < rows.size(); ++row) {
    const Record& record = rows[row];
    size_t count = value_at<uint8_t>(record, count_at);
    require_valid(count <= PackedLayout::kSeveralKeys, record);
    if (count == PackedLayout::kSeveralKeys) count = size_t{1} + next_value<uint32_t>(record, rests[row]);
    for (size_t i = 0; i < count; ++i)
      require_valid(columns.add_key(slot, i == 0 ? first_keys[row] : next_value<StoredKey>(record, rests[row])),
                    record);
    for (size_t i = 0; i < count && schema_.sparse[slot].weighted; ++i)
      require_valid(columns.add_key_weight(slot, next_value<float>(record, rests[row])), record);
    columns.end_keys(row, slot);
  }
}

}  // namespace rectool
