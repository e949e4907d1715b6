// The BatchBuilder's binary form of a validated row, which the cache stores. After the mark come the labels, the
// weight and the group if there are any, the dense values, a byte for each dense slot that says whether it is missing,
// and the bags. A bag is its size, its keys, and their weights if the slot has them. The size is one byte, twice the
// count plus one if the keys take 8 bytes and not 4; a count of kLongBag is followed by the real one.
#include <cmath>
#include <cstring>

#include "core/data/batch_builder.h"

namespace rectool {
namespace {

constexpr uint32_t kLongBag = 127;
// Absent slots take room too. A short row of a wide schema stays text, so that windows stay within their memory.
constexpr size_t kMostGrowth = 4;

// The cache's checksums have vouched for these bytes, so only a file made to deceive gets here.
[[noreturn]] void refuse_packed(const Record& record) {
  throw IoError("{}: the cache's copy of this row does not fit the schema\n  empty the directory of data.cache",
                record.place());
}

class PackedReader {
 public:
  explicit PackedReader(const Record& record) : record_(record), rest_(record.text.substr(1)) {}

  template <class T>
  T get() {
    T value;
    require(rest_.size() >= sizeof value);
    std::memcpy(&value, rest_.data(), sizeof value);
    rest_.remove_prefix(sizeof value);
    return value;
  }
  float get_finite() {
    const auto value = get<float>();
    require(std::isfinite(value));
    return value;
  }
  bool done() const { return rest_.empty(); }
  void require(bool holds) const {
    if (!holds) refuse_packed(record_);
  }

 private:
  const Record& record_;
  std::string_view rest_;
};

bool allows(const SparseSlot& slot, Key key) {
  if (slot.size) return key < *slot.size;
  if (slot.buckets) return key < *slot.buckets;
  return !slot.vocab_file || std::ranges::binary_search(slot.vocab, key);
}

bool allows(const Label& label, float value) {
  const auto classes = static_cast<float>(std::max<size_t>(label.outputs(), 2));
  return label.kind == LabelKind::kNumber || (value >= 0 && value < classes && value == std::floor(value));
}

}  // namespace

void BatchBuilder::pack(const Dataset& dataset, const Block& block, ByteWriter& out) {
  BatchContents batch{.records = {Record()}};  // one row at a time
  BatchBuilder builder(dataset, batch);
  const size_t least_bytes = sizeof(float) * builder.dense_width_ + builder.missing_.size() + builder.keys_.size();
  for (const Record& record : block.records) {
    batch.records.front() = record;
    batch.problems.clear();
    out.put(record.line);
    const size_t length_at = out.size();
    out.put<uint32_t>(0);
    if (least_bytes <= kMostGrowth * record.text.size() && !keeps_text(record) && builder.read_record(record)) {
      builder.pack_row(out);
    } else {
      out.append(std::span(record.text));
    }
    out.put_at<uint32_t>(length_at, out.size() - length_at - sizeof(uint32_t));
    builder.clear_row();
  }
}

[[gnu::flatten]] void BatchBuilder::pack_row(ByteWriter& out) const {
  const size_t row = batch_.rows;
  out.put(Record::kPackedMark);
  for (const std::vector<float>& labels : batch_.labels) out.put(labels[row]);
  if (schema_.weight) out.put(batch_.weights[row]);
  if (schema_.group) out.put(batch_.groups[row]);
  out.append(std::span(batch_.dense).subspan(row * dense_width_, dense_width_)).append(std::span(missing_));
  for (size_t slot = 0; slot < keys_.size(); ++slot) {
    const SlotEntries& entries = batch_.sparse[slot];
    const std::span<const Key> keys = std::span(keys_[slot]).subspan(entries.offsets[row]);
    const bool wide = std::ranges::any_of(keys, [](Key key) { return key > UINT32_MAX; });
    out.put<uint8_t>(2 * std::min<size_t>(keys.size(), kLongBag) + (wide ? 1 : 0));
    if (keys.size() >= kLongBag) out.put<uint32_t>(keys.size());
    for (const Key key : keys) wide ? out.put(key) : out.put<uint32_t>(key);
    if (schema_.sparse[slot].weighted) out.append(std::span(entries.values).last(keys.size()));
  }
}

// Checks again all that a kernel relies on.
[[gnu::flatten]] void BatchBuilder::unpack_row(const Record& record) {
  const size_t row = batch_.rows;
  PackedReader in(record);
  for (size_t label = 0; label < batch_.labels.size(); ++label)
    in.require(allows(schema_.labels[label], batch_.labels[label][row] = in.get_finite()));
  if (schema_.weight) in.require((batch_.weights[row] = in.get_finite()) >= 0);
  if (schema_.group) batch_.groups[row] = in.get<Key>();
  for (float& value : std::span(batch_.dense).subspan(row * dense_width_, dense_width_)) value = in.get_finite();
  for (uint8_t& missing : missing_) missing = in.get<uint8_t>() & 1;
  for (size_t index = 0; index < keys_.size(); ++index) {
    const SparseSlot& slot = schema_.sparse[index];
    const auto size = in.get<uint8_t>();
    const uint32_t count = size / 2 == kLongBag ? in.get<uint32_t>() : size / 2;
    for (uint32_t i = 0; i < count; ++i)
      in.require(allows(slot, keys_[index].emplace_back(size % 2 == 1 ? in.get<Key>() : in.get<uint32_t>())));
    for (uint32_t i = 0; slot.weighted && i < count; ++i) batch_.sparse[index].values.push_back(in.get_finite());
  }
  in.require(in.done());
}

}  // namespace rectool
