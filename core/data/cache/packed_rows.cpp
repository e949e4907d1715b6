// The part of the BatchBuilder that writes and reads the cache's rows. packed_layout.h describes them.
#include <cmath>
#include <cstring>

#include "core/data/batch_builder.h"
#include "kernels/prefetch.h"

namespace rectool {
namespace {

// Absent slots take room too. A short row of a wide schema stays text, so that windows stay within their memory.
constexpr size_t kMaxGrowth = 4;

// The cache's checksums have vouched for these bytes, so only a file made to deceive fails here.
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

float finite(float value, const Record& record) {
  require_valid(std::isfinite(value), record);
  return value;
}

bool allows(const Label& label, float value) {
  const auto classes = static_cast<float>(std::max<size_t>(label.outputs(), 2));
  return label.kind == LabelKind::kNumber || (value >= 0 && value < classes && value == std::floor(value));
}

bool is_sampled(const Record& record) {
  return unit_interval(hash_text(record.text, record.line)) < BatchBuilder::kShareKeptAsText;
}

}  // namespace

bool BatchBuilder::keeps_text(const Record& record) {
  return record.is_packed() ? !record.text.empty() : is_sampled(record);
}

void BatchBuilder::pack(const Dataset& dataset, const Block& block, ByteWriter& out) {
  BatchContents batch{.records = {Record()}};  // one row at a time
  BatchBuilder builder(dataset, batch);
  for (const Record& record : block.records) {
    batch.records.front() = record;
    batch.problems.clear();
    const bool packs = builder.layout_.rest <= kMaxGrowth * record.text.size() && builder.read_record(record);
    const std::string_view text = !packs || is_sampled(record) ? record.text : std::string_view();
    const size_t head_at = out.size();
    out.put(PackedRecordHead());
    if (packs) builder.pack_row(out);
    const size_t packed_bytes = out.size() - head_at - sizeof(PackedRecordHead);
    out.append(std::span(text));
    out.put_at(head_at,
               PackedRecordHead{record.line, static_cast<uint32_t>(packed_bytes), static_cast<uint32_t>(text.size())});
    builder.clear_row();
  }
}

[[gnu::flatten]] void BatchBuilder::pack_row(ByteWriter& out) const {
  const auto put_key = [&](size_t slot, Key key) {
    layout_.slots[slot].is_wide() ? out.put(key) : out.put<uint32_t>(key);
  };
  for (const std::vector<float>& labels : batch_.labels) out.put(labels.front());
  if (schema_.weight) out.put(batch_.weights.front());
  if (schema_.group) out.put(batch_.groups.front());
  out.append(std::span(batch_.dense));
  for (size_t slot = 0; slot < keys_.size(); ++slot) put_key(slot, keys_[slot].empty() ? 0 : keys_[slot].front());
  for (const std::vector<Key>& keys : keys_)
    out.put<uint8_t>(std::min<size_t>(keys.size(), PackedLayout::kSeveralKeys));
  out.append(std::span(missing_));
  for (size_t slot = 0; slot < keys_.size(); ++slot) {
    if (keys_[slot].size() > 1) {
      out.put<uint32_t>(keys_[slot].size() - 1);
      for (const Key key : std::span(keys_[slot]).subspan(1)) put_key(slot, key);
    }
    if (schema_.sparse[slot].weighted) out.append(std::span(batch_.sparse[slot].values));
  }
}

// Checks again all that a kernel relies on. The rows are few enough to stay in the cache from one column to the next.
size_t BatchBuilder::unpack_rows() {
  const std::span<const Record> ahead = std::span(batch_.records).subspan(record_);
  size_t count = 0;
  while (count < std::min(kPackedRowsAtOnce, ahead.size()) && ahead[count].is_packed()) ++count;
  const std::span<const Record> rows = ahead.first(count);

  // Shuffled records lie far apart, and far from any cache. The next ones are asked for a few at a time between the
  // columns, since the processor stalls when it is asked for many at once.
  const std::span<const Record> later = ahead.subspan(count, std::min(count, ahead.size() - count));
  const auto prefetch_share = [&, shares = keys_.size() + 1](size_t share) {
    for (size_t i = later.size() * share / shares; i < later.size() * (share + 1) / shares; ++i) {
      if (later[i].is_packed()) prefetch(later[i].packed.data(), std::min(later[i].packed.size(), kMaxPrefetchedBytes));
    }
  };

  prefetch_share(0);
  for (size_t i = 0; i < count; ++i) {
    require_valid(rows[i].packed.size() >= layout_.rest, rows[i]);
    unpack_numbers(rows[i], batch_.rows + i);
  }
  std::array<size_t, kPackedRowsAtOnce> rests{};
  rests.fill(layout_.rest);
  for (size_t slot = 0; slot < keys_.size(); ++slot) {
    prefetch_share(slot + 1);
    layout_.slots[slot].is_wide() ? unpack_keys<Key>(slot, rows, rests) : unpack_keys<uint32_t>(slot, rows, rests);
  }
  for (size_t i = 0; i < count; ++i) {
    require_valid(rests[i] == rows[i].packed.size(), rows[i]);
    count_row(record_ + i);
  }
  return count;
}

void BatchBuilder::unpack_numbers(const Record& record, size_t row) {
  for (size_t label = 0; label < batch_.labels.size(); ++label) {
    const float value = finite(value_at<float>(record, sizeof(float) * label), record);
    require_valid(allows(schema_.labels[label], value), record);
    batch_.labels[label][row] = value;
  }
  if (schema_.weight) {
    batch_.weights[row] = finite(value_at<float>(record, layout_.weight), record);
    require_valid(batch_.weights[row] >= 0, record);
  }
  if (schema_.group) batch_.groups[row] = value_at<Key>(record, layout_.group);
  float* const dense = batch_.dense.data() + row * dense_width_;
  for (size_t i = 0; i < dense_width_; ++i)
    dense[i] = finite(value_at<float>(record, layout_.dense + sizeof(float) * i), record);
  for (size_t slot = 0; slot < missing_.size(); ++slot)
    batch_.dense_missing[slot] += value_at<uint8_t>(record, layout_.missing + slot) & 1;
}

template <class StoredKey>
void BatchBuilder::unpack_keys(size_t slot, std::span<const Record> rows, std::span<size_t> rests) {
  const SparseSlot& options = schema_.sparse[slot];
  const PackedLayout::Slot stored = layout_.slots[slot];
  const size_t count_at = layout_.key_counts + slot;
  std::vector<Key>& keys = keys_[slot];
  SlotEntries& entries = batch_.sparse[slot];

  // The usual slot has one key in every row, and needs no branch for each.
  if (entries.offsets.empty() && !options.weighted && !options.vocab_file) {
    std::array<Key, kPackedRowsAtOnce> firsts;
    Key largest = 0;
    unsigned irregular = 0;
    for (size_t i = 0; i < rows.size(); ++i) {
      firsts[i] = value_at<StoredKey>(rows[i], stored.first_key);
      largest = std::max(largest, firsts[i]);
      irregular |= value_at<uint8_t>(rows[i], count_at) ^ PackedLayout::kOneKey;
    }
    if (irregular == 0 && largest <= stored.last_key) {
      keys.insert(keys.end(), firsts.begin(), firsts.begin() + rows.size());
      return;
    }
  }

  for (size_t i = 0; i < rows.size(); ++i) {
    const Record& record = rows[i];
    const auto add = [&](Key key) {
      require_valid(key <= stored.last_key && (!options.vocab_file || std::ranges::binary_search(options.vocab, key)),
                    record);
      keys.push_back(key);
    };
    const auto count = value_at<uint8_t>(record, count_at);
    require_valid(count <= PackedLayout::kSeveralKeys, record);
    if (count != PackedLayout::kNoKey) add(value_at<StoredKey>(record, stored.first_key));
    if (count == PackedLayout::kSeveralKeys) {
      for (auto more = next_value<uint32_t>(record, rests[i]); more > 0; --more)
        add(next_value<StoredKey>(record, rests[i]));
    }
    while (options.weighted && entries.values.size() < keys.size())
      entries.values.push_back(finite(next_value<float>(record, rests[i]), record));
    end_entries(slot, batch_.rows + i);
  }
}

}  // namespace rectool
