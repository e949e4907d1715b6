#include "core/params/table.h"

#include <bit>
#include <cstring>
#include <numeric>

#include "core/base/error.h"
#include "core/base/machine.h"
#include "kernels/matrix.h"

namespace rectool {
namespace {

constexpr size_t kLargestSlabBytes = size_t{32} << 20;
constexpr size_t kCacheLine = 64;
// The processor's cache holds this many keys between `find` and `create_missing`.
constexpr size_t kKeysPerPass = 1024;
constexpr size_t kKeysInFlight = 32;
constexpr size_t kKeysPerSortedRun = size_t{1} << 16;
// From this size on, rows start on a cache line, and the processor fetches the rest of one by itself.
constexpr size_t kWideRow = 8 * kCacheLine;

size_t bytes_of_row(size_t floats) {
  const size_t bytes = sizeof(Table::Header) + floats * sizeof(float);
  return round_up(bytes, bytes >= kWideRow ? kCacheLine : alignof(Table::Header));
}

// Large chunks keep the list of them in the cache, but every table with a row takes one.
size_t bytes_of_chunk(size_t tables) {
  return std::clamp((size_t{64} << 20) / tables, size_t{4} << 10, size_t{1} << 20);
}

int bits_of_chunk(size_t row_bytes, size_t tables) {
  return std::countr_zero(std::bit_floor(ceil_div(bytes_of_chunk(tables), row_bytes)));
}

// Slabs double, so a small table stays small and a large one lies on huge pages.
size_t bytes_of_slab(size_t chunk_bytes, size_t chunks_before) {
  const size_t chunks = std::clamp<size_t>(chunks_before, 1, ceil_div(kLargestSlabBytes, chunk_bytes));
  const bool is_small = chunks_before == 0 || chunks * chunk_bytes < kHugePageBytes / 4;
  return round_up(kCacheLine + chunks * chunk_bytes, is_small ? kCacheLine : kHugePageBytes);
}

}  // namespace

void RowInitializer::operator()(Key key, float* weights) const {
  Random random(substream(seed_, key));
  for (const TableSegment& segment : segments_) {
    for (size_t i = 0; i < segment.dim; ++i) weights[segment.column + i] = segment.initializer.draw(random);
  }
}

std::vector<Initializer> RowInitializer::by_column() const {
  std::vector<Initializer> columns;
  for (const TableSegment& segment : segments_) columns.insert(columns.end(), segment.dim, segment.initializer);
  return columns;
}

Table::Table(TableLayout layout, size_t state_size, uint64_t seed, size_t among)
    : layout_(std::move(layout)),
      initializer_(std::in_place, layout_, seed),
      width_(layout_.width()),
      row_floats_(width_ * (1 + state_size)),
      row_bytes_(bytes_of_row(row_floats_)),
      chunk_bits_(bits_of_chunk(row_bytes_, among)) {}

Table Table::uninitialized(const TableLayout& layout, size_t among) {
  Table table(layout, 0, 0, among);
  table.initializer_.reset();
  return table;
}

void Table::prefetch(float* values) const {
  rectool::prefetch(&header(values), row_bytes_ < kWideRow ? row_bytes_ : 1);
}

float* Table::find_one(Key key) const {
  const uint32_t number = index_.find(key, [&](uint32_t each) { return header(row(each)).key == key; });
  return number == KeyIndex::kAbsent ? nullptr : row(number);
}

// Three passes, so that the cache misses of different keys overlap: the index, then the rows, then the answer.
void Table::find(std::span<const Key> keys, std::span<float*> rows) const {
  for (size_t first = 0; first < keys.size(); first += kKeysInFlight) {
    const size_t end = std::min(keys.size(), first + kKeysInFlight);
    // The index is asked for a whole group ahead.
    for (size_t i = first == 0 ? 0 : end; i < std::min(keys.size(), end + kKeysInFlight); ++i) index_.prefetch(keys[i]);
    for (size_t i = first; i < end; ++i) {
      const uint32_t likely = index_.find(keys[i], [](uint32_t) { return true; });
      rows[i] = likely == KeyIndex::kAbsent ? nullptr : row(likely);
      if (rows[i] != nullptr) prefetch(rows[i]);
    }
  }
  for (size_t i = 0; i < keys.size(); ++i) {
    if (rows[i] != nullptr && header(rows[i]).key != keys[i]) rows[i] = find_one(keys[i]);
  }
}

void Table::create_missing(std::span<const Key> keys, std::span<float*> rows) {
  for (size_t i = 0; i < keys.size(); ++i) {
    if (rows[i] == nullptr) rows[i] = find_one(keys[i]);  // a key may come twice
    if (rows[i] == nullptr) rows[i] = create_row(keys[i]);
  }
}

void Table::locate(std::span<const Key> keys, bool create, std::span<float*> rows) {
  for (size_t first = 0; first < keys.size(); first += kKeysPerPass) {
    const std::span<const Key> some = keys.subspan(first, std::min(kKeysPerPass, keys.size() - first));
    find(some, rows.subspan(first));
    if (create) create_missing(some, rows.subspan(first));
  }
}

size_t Table::bytes_for(size_t rows, size_t row_floats, size_t among) {
  const size_t row_bytes = bytes_of_row(row_floats);
  const size_t chunk_bytes = row_bytes << bits_of_chunk(row_bytes, among);
  size_t bytes = rows * KeyIndex::kMeanBytesPerKey;
  for (size_t chunks = 0; chunks * chunk_bytes < rows * row_bytes;) {
    const size_t slab = bytes_of_slab(chunk_bytes, chunks);
    const size_t left = rows * row_bytes - chunks * chunk_bytes;
    bytes += std::min(slab, round_up(left, slab < kHugePageBytes ? kCacheLine : kHugePageBytes));
    chunks += (slab - kCacheLine) / chunk_bytes;
  }
  return bytes;
}

void Table::grow() {
  const size_t chunk_bytes = row_bytes_ << chunk_bits_;
  const size_t bytes = bytes_of_slab(chunk_bytes, chunks_.size());
  if (bytes >= kLargestSlabBytes) {
    require_memory(static_cast<double>(4 * bytes),
                   fmt::format("growing table {} past {}", quote(layout_.name), count_of(size_, "row")),
                   "bound the slot with `hash`, or lower the embedding's dimension");
  }
  auto* slab = static_cast<std::byte*>(slabs_.emplace_back(allocate_pages(bytes)).get());
  // As many as fit, since a huge page takes its memory whole.
  for (size_t at = kCacheLine; at + chunk_bytes <= bytes; at += chunk_bytes)
    chunks_.push_back(slab + at - sizeof(Header));
}

void Table::clear() {
  size_ = 0;
  index_ = {};
}

size_t Table::drop_idle(uint64_t now, uint64_t idle) {
  size_t kept = 0;
  for (size_t number = 0; number < size_; ++number) {
    if (header(row(number)).step + idle > now) {
      std::memmove(&header(row(kept++)), &header(row(number)), sizeof(Header) + row_floats_ * sizeof(float));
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

// A sample sort. Comparing through the rows would miss the cache each time, and a copy of all keys would be a spike in
// memory; so the numbers are distributed into runs between sampled keys, and each run is sorted beside a copy of its
// own.
std::vector<uint32_t> Table::sorted() const {
  const auto key_at = [&](size_t number) { return header(row(number)).key; };
  std::vector<Key> bounds(size_ / kKeysPerSortedRun);
  Random random(0);
  for (Key& bound : bounds) bound = key_at(random.below(size_));
  std::ranges::sort(bounds);
  const auto run_of = [&](size_t number) {
    size_t run = 0;  // a binary search without branches
    for (size_t step = std::bit_floor(bounds.size()); step > 0; step /= 2)
      run += step * static_cast<size_t>(bounds[std::min(run + step, bounds.size()) - 1] <= key_at(number));
    return std::min(run, bounds.size());
  };

  std::vector<size_t> places(bounds.size() + 1);
  for (size_t number = 0; number < size_; ++number) ++places[run_of(number)];
  std::exclusive_scan(places.begin(), places.end(), places.begin(), size_t{0});
  std::vector<uint32_t> order(size_);
  for (size_t number = 0; number < size_; ++number) order[places[run_of(number)]++] = number;

  std::vector<std::pair<Key, uint32_t>> run;
  size_t first = 0;
  for (const size_t end : places) {
    run.resize(end - first);
    for (size_t i = 0; i < run.size(); ++i) run[i] = {key_at(order[first + i]), order[first + i]};
    std::ranges::sort(run, {}, &std::pair<Key, uint32_t>::first);
    for (const auto& entry : run) order[first++] = entry.second;
  }
  return order;
}

}  // namespace rectool
