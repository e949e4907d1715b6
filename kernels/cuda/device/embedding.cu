// All the bags of a layer at once, in both directions.
#include <algorithm>
#include <bit>
#include <cub/device/device_radix_sort.cuh>
#include <map>

#include "kernels/cuda/device/launch.cuh"
#include "kernels/cuda/device/packs.cuh"
#include "kernels/cuda/kernels.h"

namespace rectool::cuda {
namespace {

// A thread sums at most so many entries, so that a key which is in every row does not hold up the launch.
constexpr size_t kChunkEntries = 32;
// It loads so many before it adds any, so that they wait for memory together.
constexpr unsigned kEntriesInFlight = 8;

// One use of a key: target += factor * source. Without a target it is nothing.
struct Entry {
  const float* source;
  float* target;
  float factor;
};

// Entries among which those of one target are neighbours.
struct EntryList {
  size_t count = 0;
  Entry* entries = nullptr;
  const uint32_t* order = nullptr;  // null if they lie in order

  __device__ const Entry& operator[](size_t i) const { return entries[order != nullptr ? order[i] : i]; }
};

struct BagStart {
  uint32_t entry;
  uint32_t key;  // keys number the rows of all tables
};

// Stable, so that a key's entries are added in the same order each time.
const uint32_t* sort_by_key(Context& context, const uint32_t* keys, const uint32_t* numbers, size_t count,
                            uint32_t key_count) {
  auto* const sorted_keys = context.temporary<uint32_t>(count);
  auto* const order = context.temporary<uint32_t>(count);
  size_t bytes = 0;
  const auto sort = [&](void* room, cudaStream_t stream) {
    RECTOOL_CHECK(context.checker(), cub::DeviceRadixSort::SortPairs(
                                         room, bytes, keys, sorted_keys, numbers, order, static_cast<uint32_t>(count),
                                         0, static_cast<int>(std::bit_width(key_count)), stream));
  };
  sort(nullptr, context.stream());  // Without room, it only says how much it needs.
  void* const room = context.temporary<std::byte>(bytes);
  context.queue({"sort_entries"}, [&](cudaStream_t stream) { sort(room, stream); });
  return order;
}

EntryList list_entries(Context& context, EntryOrders& orders, std::span<const Bag> host_bags, ConstMatrix dy) {
  // The address alone does not tell tables apart: one that has no key in this batch starts where the next one does.
  std::map<std::pair<size_t, const float*>, uint32_t> first_keys;
  std::vector<BagStart> host_starts;
  EntryOrders::key_type sources;
  size_t count = 0;
  uint32_t key_count = 0;
  for (const Bag& bag : host_bags) {
    const auto [first_key, is_new] = first_keys.emplace(std::pair(bag.table, bag.gradients.data), key_count);
    if (is_new) key_count += bag.gradients.rows;
    host_starts.push_back({static_cast<uint32_t>(count), first_key->second});
    sources.emplace_back(bag.indices, bag.entries, first_key->second);
    count += bag.entries;
  }
  if (count == 0) return {};

  const Bag* bags = context.stage(host_bags);
  const BagStart* starts = context.stage(std::span(host_starts));
  auto* const entries = context.temporary<Entry>(count);
  auto* const keys = context.temporary<uint32_t>(count);
  auto* const numbers = context.temporary<uint32_t>(count);
  for_each_cell(context, "list_entries", host_bags.size(), dy.rows, [=] __device__(size_t b, size_t r) {
    const Bag bag = bags[b];
    for (size_t entry = bag.start(r); entry < bag.start(r + 1); ++entry) {
      const auto at = static_cast<uint32_t>(starts[b].entry + entry);
      const uint32_t index = bag.indices[entry];
      entries[at] = {dy.row(r) + bag.column, bag.gradients.row(index), bag.factor(r, entry)};
      keys[at] = starts[b].key + index;
      numbers[at] = at;
    }
  });
  if (const auto known = orders.find(sources); known != orders.end()) return {count, entries, known->second};
  const uint32_t* const order = sort_by_key(context, keys, numbers, count, key_count);
  const auto stays = [&](const Bag& bag) { return bag.entries == 0 || context.is_staged(bag.indices); };
  if (std::all_of(host_bags.begin(), host_bags.end(), stays)) orders.emplace(std::move(sources), order);
  return {count, entries, order};
}

// A thread has one pack of a chunk of entries, and adds each run of one target to it. A run that began in an earlier
// chunk is summed into a carry instead, so no two threads write one target. The carries are returned as a list 32 times
// shorter.
template <unsigned kPack>
EntryList add_runs(Context& context, const EntryList& list, size_t dim) {
  const size_t chunks = ceil_div(list.count, kChunkEntries);
  const Matrix carried = context.temporary_matrix(chunks, dim);
  auto* const carries = context.temporary<Entry>(chunks);
  for_each_cell(context, "embed_backward", chunks, dim / kPack, [=] __device__(size_t chunk, size_t pack) {
    const size_t c = pack * kPack;
    const size_t start = chunk * kChunkEntries;
    const size_t end = smaller(list.count, start + kChunkEntries);
    float* target = list[start].target;
    bool is_carry = chunk > 0 && list[start - 1].target == target;
    if (pack == 0) carries[chunk] = {carried.row(chunk), is_carry ? target : nullptr, 1};

    Pack<kPack> sum{};
    const auto end_run = [&] {
      if (target != nullptr && is_carry) sum.store(&carried(chunk, c));
      if (target != nullptr && !is_carry) add_without_waiting(target + c, sum.values);
      sum = {};
      is_carry = false;
    };
    for (size_t first = start; first < end; first += kEntriesInFlight) {
      Entry entries[kEntriesInFlight];
      Pack<kPack> values[kEntriesInFlight];
#pragma unroll
      for (unsigned i = 0; i < kEntriesInFlight; ++i) entries[i] = list[smaller(first + i, end - 1)];
#pragma unroll
      for (unsigned i = 0; i < kEntriesInFlight; ++i)
        values[i] = entries[i].target != nullptr ? Pack<kPack>::load(entries[i].source + c) : Pack<kPack>{};
#pragma unroll
      for (unsigned i = 0; i < kEntriesInFlight; ++i) {
        if (first + i >= end) break;
        if (entries[i].target != target) end_run();
        target = entries[i].target;
        sum.add(entries[i].factor, values[i]);
      }
    }
    end_run();
  });
  // The first chunk never has a carry.
  return {chunks - 1, carries + 1};
}

// A thread has one pack of a field in a few rows, and sums the field's bags: those from firsts[field] to the next.
template <unsigned kPack>
void pool_bags(Context& context, const Bag* bags, const uint32_t* firsts, unsigned dim, Matrix y) {
  constexpr unsigned kRows = 4;
  for_each_cell(context, "embed", ceil_div(y.rows, kRows), y.cols / kPack, [=] __device__(size_t group, size_t pack) {
    const auto c = static_cast<unsigned>(pack * kPack);
    const unsigned field = c / dim;
    const unsigned place = c % dim;
    Pack<kPack> sums[kRows] = {};
    for (uint32_t b = firsts[field]; b < firsts[field + 1]; ++b) {
      const Bag& bag = bags[b];
      // With one entry a row there is no loop, and so the rows' loads wait for memory together.
      if (bag.offsets == nullptr && bag.values == nullptr) {
#pragma unroll
        for (unsigned i = 0; i < kRows; ++i) {
          const size_t r = smaller(group * kRows + i, y.rows - 1);
          sums[i].add(1, Pack<kPack>::load(&bag.rows(bag.indices[r], place)));
        }
        continue;
      }
#pragma unroll
      for (unsigned i = 0; i < kRows; ++i) {
        const size_t r = smaller(group * kRows + i, y.rows - 1);
        for (size_t entry = bag.start(r); entry < bag.start(r + 1); ++entry)
          sums[i].add(bag.factor(r, entry), Pack<kPack>::load(&bag.rows(bag.indices[entry], place)));
      }
    }
#pragma unroll
    for (unsigned i = 0; i < kRows; ++i) {
      if (group * kRows + i < y.rows) sums[i].store(&y(group * kRows + i, c));
    }
  });
}

}  // namespace

void embed(Context& context, std::span<const Bag> bags, Matrix y) {
  const size_t dim = bags.front().rows.cols;
  std::vector<Bag> by_field(bags.begin(), bags.end());
  std::stable_sort(by_field.begin(), by_field.end(), [](const Bag& a, const Bag& b) { return a.column < b.column; });
  std::vector<uint32_t> firsts(y.cols / dim + 1);
  for (const Bag& bag : by_field) ++firsts[bag.column / dim + 1];
  for (size_t field = 1; field < firsts.size(); ++field) firsts[field] += firsts[field - 1];

  const bool wide =
      fits_packs(y) && std::all_of(bags.begin(), bags.end(), [](const Bag& bag) { return fits_packs(bag.rows); });
  (wide ? pool_bags<kFullPack<float>> : pool_bags<1>)(context, context.stage(std::span(by_field)),
                                                      context.stage(std::span(firsts)), static_cast<unsigned>(dim), y);
}

void embed_backward(Context& context, EntryOrders& orders, std::span<const Bag> bags, ConstMatrix dy) {
  const bool wide =
      fits_packs(dy) && std::all_of(bags.begin(), bags.end(), [](const Bag& bag) { return fits_packs(bag.gradients); });
  for (EntryList list = list_entries(context, orders, bags, dy); list.count > 0;)
    list = (wide ? add_runs<kFullPack<float>> : add_runs<1>)(context, list, bags.front().gradients.cols);
}

}  // namespace rectool::cuda
