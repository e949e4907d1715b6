#include "core/params/table.h"

#include <sys/mman.h>

#include <bit>
#include <cstring>
#include <numeric>

#include "core/base/error.h"
#include "core/base/machine.h"
#include "kernels/matrix.h"

namespace rectool {
namespace {

constexpr size_t kChunkBytes = size_t{1} << 20;
constexpr size_t kMostChunksPerSlab = 32;
constexpr size_t kCacheLine = 64;
constexpr size_t kHugePage = size_t{2} << 20;
// From this size on, rows start on a cache line, and the processor fetches the rest of one by itself.
constexpr size_t kWideRow = 8 * kCacheLine;

size_t bytes_of_row(size_t floats) {
  const size_t bytes = sizeof(Table::Header) + floats * sizeof(float);
  return round_up(bytes, bytes >= kWideRow ? kCacheLine : alignof(Table::Header));
}

}  // namespace

void RowInitializer::operator()(Key key, float* weights) const {
  Random random(substream(seed_, key));
  for (const TableSegment& segment : segments_) {
    for (size_t i = 0; i < segment.dim; ++i) {
      weights[segment.column + i] = segment.initializer.center + random.symmetric(segment.initializer.bound);
    }
  }
}

Table::Table(TableLayout layout, size_t state_size, uint64_t seed)
    : layout_(std::move(layout)),
      initializer_(std::in_place, layout_, seed),
      width_(layout_.width()),
      row_floats_(width_ * (1 + state_size)),
      row_bytes_(bytes_of_row(row_floats_)),
      chunk_bits_(std::countr_zero(std::bit_floor(ceil_div(kChunkBytes, row_bytes_)))) {}

Table Table::uninitialized(const TableLayout& layout) {
  Table table(layout, 0, 0);
  table.initializer_.reset();
  return table;
}

// Three passes, so that the cache misses of different keys overlap: the index, then the rows, then the answer.
void Table::locate(std::span<const Key> keys, bool create, std::span<float*> rows) {
  for (const Key key : keys) index_.prefetch(key);
  for (size_t i = 0; i < keys.size(); ++i) {
    const uint32_t likely = index_.find(keys[i], [](uint32_t) { return true; });
    rows[i] = likely == KeyIndex::kAbsent ? nullptr : row(likely);
    if (rows[i] == nullptr) continue;
    const auto* start = reinterpret_cast<const std::byte*>(&header(rows[i]));
    for (size_t offset = 0; offset < (row_bytes_ < kWideRow ? row_bytes_ : 1); offset += kCacheLine)
      __builtin_prefetch(start + offset);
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

// Slabs double, so a small table stays small, and a large one lies on huge pages: random rows then miss the TLB less.
void Table::grow() {
  const size_t chunk_bytes = row_bytes_ << chunk_bits_;
  const size_t chunks = std::clamp<size_t>(chunks_.size(), 1, kMostChunksPerSlab);
  const size_t alignment = chunks_.empty() ? kCacheLine : kHugePage;
  const size_t bytes = round_up(kCacheLine + chunks * chunk_bytes, alignment);
  if (chunks == kMostChunksPerSlab) {
    require_memory(static_cast<double>(4 * bytes),
                   fmt::format("growing table {} past {}", quote(layout_.name), count_of(size_, "row")),
                   "bound the slot with `hash`, or lower the embedding's dimension");
  }
  auto* slab = static_cast<std::byte*>(slabs_.emplace_back(std::aligned_alloc(alignment, bytes), std::free).get());
  if (slab == nullptr) throw std::bad_alloc();
  if (alignment == kHugePage) madvise(slab, bytes, MADV_HUGEPAGE);
  for (size_t i = 0; i < chunks; ++i) chunks_.push_back(slab + kCacheLine - sizeof(Header) + i * chunk_bytes);
}

void Table::clear() {
  size_ = 0;
  index_ = {};
}

size_t Table::drop_idle(uint64_t now, uint64_t idle, const std::function<void(const float*)>& on_drop) {
  size_t kept = 0;
  for (size_t number = 0; number < size_; ++number) {
    if (header(row(number)).step + idle > now) {
      std::memmove(&header(row(kept++)), &header(row(number)), sizeof(Header) + row_floats_ * sizeof(float));
    } else if (on_drop) {
      on_drop(row(number));
    }
  }
  if (kept == size_) return 0;
  index_ = {};
  for (uint32_t number = 0; number < kept; ++number) index_.insert(header(row(number)).key, number);
  return std::exchange(size_, kept) - kept;
}

float* Table::create_row(Key key) {
  if (size_ >> chunk_bits_ == chunks_.size()) grow();
  if (size_ == KeyIndex::kAbsent) {
    throw ConfigError("table {} has reached the limit of {}\n  bound the slot with `hash`", quote(layout_.name),
                      count_of(size_, "row"));
  }
  index_.insert(key, size_);
  float* values = row(size_++);
  header(values) = {key, 0};
  if (!initializer_) return values;
  (*initializer_)(key, values);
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
