#include "core/params/table.h"

#include <bit>
#include <numeric>

#include "core/base/error.h"
#include "core/base/machine.h"
#include "kernels/matrix.h"

namespace rectool {
namespace {

constexpr size_t kChunkBytes = size_t{1} << 20;
// Asking the system how much is left costs about as much as filling a chunk.
constexpr size_t kChunksPerMemoryCheck = 64;

}  // namespace

Table::Table(TableLayout layout, size_t state_size, uint64_t seed)
    : layout_(std::move(layout)),
      seed_(hash_text(layout_.name, seed)),
      width_(layout_.width()),
      row_floats_(width_ * (1 + state_size)),
      row_bytes_(sizeof(Header) + round_up(row_floats_ * sizeof(float), alignof(Header))),
      chunk_bits_(std::countr_zero(std::bit_floor(ceil_div(kChunkBytes, row_bytes_)))) {}

// Three passes, so that the cache misses of different keys overlap: the index, then the rows, then the answer.
void Table::locate(std::span<const Key> keys, bool create, std::span<float*> rows) {
  for (const Key key : keys) index_.prefetch(key);
  for (size_t i = 0; i < keys.size(); ++i) {
    const uint32_t likely = index_.find(keys[i], [](uint32_t) { return true; });
    rows[i] = likely == KeyIndex::kAbsent ? nullptr : row(likely);
    if (rows[i] == nullptr) continue;
    const auto* start = reinterpret_cast<const std::byte*>(&header(rows[i]));
    for (size_t offset = 0; offset < row_bytes_; offset += 64) __builtin_prefetch(start + offset);
  }
  for (size_t i = 0; i < keys.size(); ++i) {
    if (rows[i] != nullptr && header(rows[i]).key == keys[i]) continue;
    const uint32_t found = index_.find(keys[i], [&](uint32_t number) { return header(row(number)).key == keys[i]; });
    if (found != KeyIndex::kAbsent) {
      rows[i] = row(found);
    } else {
      rows[i] = create ? create_row(keys[i]) : nullptr;
    }
  }
}

float* Table::create_row(Key key) {
  if (size_ >> chunk_bits_ == chunks_.size()) {
    const size_t bytes = row_bytes_ << chunk_bits_;
    if (chunks_.size() % kChunksPerMemoryCheck == kChunksPerMemoryCheck - 1) {
      require_memory(static_cast<double>(2 * kChunksPerMemoryCheck * bytes),
                     fmt::format("growing table {} past {}", quote(layout_.name), count_of(size_, "row")),
                     "bound the slot with `hash`, or lower the embedding's dimension");
    }
    chunks_.push_back(std::make_unique_for_overwrite<std::byte[]>(bytes));
  }
  if (size_ == KeyIndex::kAbsent) {
    throw ConfigError("table {} has reached the limit of {}\n  bound the slot with `hash`", quote(layout_.name),
                      count_of(size_, "row"));
  }
  index_.insert(key, size_);
  float* values = row(size_++);
  header(values) = {key, 0};
  Random random(substream(seed_, key));
  for (const TableSegment& segment : layout_.segments) {
    for (size_t i = 0; i < segment.dim; ++i) {
      values[segment.column + i] = segment.initializer.center + random.symmetric(segment.initializer.bound);
    }
  }
  std::fill(values + width_, values + row_floats_, 0.0F);
  return values;
}

std::vector<uint32_t> Table::sorted() const {
  std::vector<uint32_t> order(size_);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](uint32_t number) { return header(row(number)).key; });
  return order;
}

}  // namespace rectool
