// All the bags of a layer at once, in both directions.
#include <algorithm>
#include <bit>
#include <cub/device/device_radix_sort.cuh>
#include <map>

#include "kernels/cuda/kernels.h"
#include "kernels/cuda/launch.cuh"

namespace rectool::cuda {
namespace {

// A thread sums at most so many entries, so that a key which is in every row does not hold up the launch.
constexpr size_t kEntriesPerThread = 64;

// One use of a key: target += factor * source.
struct Entry {
  const float* source;
  float* target;
  float factor;
};

// The entries of all bags, and an order of them in which those of one key are together, and else as they were.
struct SortedEntries {
  size_t count = 0;
  Entry* entries = nullptr;
  uint32_t* keys = nullptr;  // in that order; they number the rows of all tables
  uint32_t* order = nullptr;

  __device__ size_t end_of(size_t chunk) const {
    return count < (chunk + 1) * kEntriesPerThread ? count : (chunk + 1) * kEntriesPerThread;
  }
  __device__ bool continues(size_t chunk) const {
    const size_t at = chunk * kEntriesPerThread;
    return at > 0 && at < count && keys[at] == keys[at - 1];
  }
  // Adds up the run of one key from `at`, and leaves `at` behind it.
  __device__ float sum_run(size_t& at, size_t end, size_t column) const {
    float sum = 0;
    for (const uint32_t key = keys[at]; at < end && keys[at] == key; ++at) {
      const Entry& entry = entries[order[at]];
      sum += entry.factor * entry.source[column];
    }
    return sum;
  }
};

struct BagStart {
  uint32_t entry;
  uint32_t key;
};

void list_entries(Context& context, std::span<const Bag> host_bags, std::span<const BagStart> host_starts,
                  ConstMatrix dy, const SortedEntries& list) {
  const Bag* bags = context.stage(host_bags);
  const BagStart* starts = context.stage(host_starts);
  for_each_cell(context, "list_entries", host_bags.size(), dy.rows, [=] __device__(size_t b, size_t r) {
    const Bag& bag = bags[b];
    for (uint32_t entry = bag.start(r); entry < bag.start(r + 1); ++entry) {
      const uint32_t at = starts[b].entry + entry;
      list.entries[at] = {dy.row(r) + bag.column, bag.gradients.row(bag.indices[entry]), bag.factor(r, entry)};
      list.keys[at] = starts[b].key + bag.indices[entry];
      list.order[at] = at;
    }
  });
}

SortedEntries sort_entries(Context& context, std::span<const Bag> bags, ConstMatrix dy) {
  std::map<const float*, uint32_t> first_keys;  // by `gradients`
  std::vector<BagStart> starts;
  size_t count = 0;
  uint32_t keys = 0;
  for (const Bag& bag : bags) {
    if (first_keys.emplace(bag.gradients.data, keys).second) keys += bag.gradients.rows;
    starts.push_back({static_cast<uint32_t>(count), first_keys[bag.gradients.data]});
    count += bag.entries;
  }
  if (count == 0) return {};
  const SortedEntries listed{count, context.temporary<Entry>(count), context.temporary<uint32_t>(count),
                             context.temporary<uint32_t>(count)};
  const SortedEntries sorted{count, listed.entries, context.temporary<uint32_t>(count),
                             context.temporary<uint32_t>(count)};
  list_entries(context, bags, starts, dy, listed);

  size_t bytes = 0;
  const auto sort = [&](void* room) {  // without room, it only says how much it needs
    RECTOOL_CHECK(context.checker(),
                  cub::DeviceRadixSort::SortPairs(room, bytes, listed.keys, sorted.keys, listed.order, sorted.order,
                                                  static_cast<uint32_t>(count), 0,
                                                  static_cast<int>(std::bit_width(keys)), context.stream()));
  };
  sort(nullptr);
  sort(context.temporary<std::byte>(bytes));
  return sorted;
}

}  // namespace

// A thread for each element of the output, which sums the bags of its field.
void embed(Context& context, std::span<const Bag> host_bags, Matrix y) {
  const size_t dim = host_bags.front().rows.cols;
  std::vector<Bag> by_field(host_bags.begin(), host_bags.end());
  std::stable_sort(by_field.begin(), by_field.end(), [](const Bag& a, const Bag& b) { return a.column < b.column; });
  std::vector<uint32_t> host_firsts(y.cols / dim + 1);
  for (const Bag& bag : by_field) ++host_firsts[bag.column / dim + 1];
  for (size_t field = 1; field < host_firsts.size(); ++field) host_firsts[field] += host_firsts[field - 1];

  const Bag* bags = context.stage(std::span(by_field));
  const uint32_t* firsts = context.stage(std::span(host_firsts));
  for_each_cell(context, "embed", y.rows, y.cols, [=] __device__(size_t r, size_t c) {
    float sum = 0;
    for (uint32_t b = firsts[c / dim]; b < firsts[c / dim + 1]; ++b) {
      const Bag& bag = bags[b];
      for (uint32_t entry = bag.start(r); entry < bag.start(r + 1); ++entry) {
        sum += bag.factor(r, entry) * bag.rows(bag.indices[entry], c % dim);
      }
    }
    y(r, c) = sum;
  });
}

// A thread for each chunk of sorted entries and column. A key is written by the chunk in which its run starts, which
// adds what the chunks after it have summed of that run in a first pass.
void embed_backward(Context& context, std::span<const Bag> bags, ConstMatrix dy) {
  const SortedEntries sorted = sort_entries(context, bags, dy);
  const Matrix carried =
      context.temporary_matrix(ceil_div(sorted.count, kEntriesPerThread), bags.front().gradients.cols);
  for_each_cell(context, "carry_gradients", carried.rows, carried.cols, [=] __device__(size_t chunk, size_t c) {
    size_t at = chunk * kEntriesPerThread;
    if (sorted.continues(chunk)) carried(chunk, c) = sorted.sum_run(at, sorted.end_of(chunk), c);
  });
  for_each_cell(context, "sum_gradients", carried.rows, carried.cols, [=] __device__(size_t chunk, size_t c) {
    const size_t end = sorted.end_of(chunk);
    size_t at = chunk * kEntriesPerThread;
    while (at > 0 && at < end && sorted.keys[at] == sorted.keys[at - 1]) ++at;
    while (at < end) {
      const uint32_t key = sorted.keys[at];
      float* target = sorted.entries[sorted.order[at]].target;
      float sum = sorted.sum_run(at, end, c);
      for (size_t later = chunk + 1; at == end && later < carried.rows && sorted.keys[later * kEntriesPerThread] == key;
           ++later) {
        sum += carried(later, c);
      }
      target[c] += sum;
    }
  });
}

}  // namespace rectool::cuda
