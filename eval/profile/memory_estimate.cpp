#include "eval/profile/memory_estimate.h"

#include "core/params/table.h"

namespace rectool {
namespace {

// These two are measured: a run on a few rows, and what the allocator keeps of the buffers that have been freed.
constexpr double kProgramBytes = 15 << 20;
constexpr double kKeptByAllocator = 0.08;

constexpr double kBytesPerValidationRow = 8;
constexpr double kSavingBytes = 4 << 20;

double bytes_of_layers(const Graph& graph, size_t batch_size) {
  double bytes = 0;
  for (const Tensor& tensor : graph.tensors) {
    if (!tensor.parameter)
      bytes += static_cast<double>(2 * sizeof(float) * tensor.width * tensor.fixed_rows.value_or(batch_size));
  }
  return bytes;
}

// A sparse value is a key and an index, and any other is a float.
double bytes_of_built_row(const DataProfile& profile) {
  double bytes = 0;
  for (const ColumnProfile& column : profile.columns) {
    const size_t each = column.column.role == Role::kSparse ? sizeof(Key) + sizeof(uint32_t) : sizeof(float);
    bytes += static_cast<double>(each * column.values);
  }
  return sizeof(Record) + sizeof(Key) + 2 * sizeof(float) +
         bytes / static_cast<double>(std::max<uint64_t>(profile.rows, 1));
}

// The window in use, the one being read, and those that the batches ahead come from.
double bytes_of_reading(const DataProfile& profile, size_t batch_size, size_t threads) {
  const auto rows = static_cast<double>(profile.rows);
  const double text = static_cast<double>(profile.text_bytes) / std::max(rows, 1.0);
  const double window = std::min<double>(Window::kRecords, Window::kBytes / std::max(text, 1.0));
  const auto ahead = static_cast<double>((count_batches_ahead(batch_size, threads) + 2) * batch_size);
  return std::min(rows, 2 * window + ahead) * (text + sizeof(Record) + sizeof(void*)) +
         std::min(rows, ahead) * bytes_of_built_row(profile);
}

// Pairs are not counted, so for a table of them this is a bound.
uint64_t count_keys(const DataProfile& profile, const Graph& graph, size_t table) {
  if (table < profile.trained_keys.size()) return profile.trained_keys[table].distinct();
  const PairSet& set = graph.pair_sets[table - profile.trained_keys.size()];
  const auto values = [&](size_t place) { return profile.trained_keys[set.tables[place]].distinct(); };
  uint64_t keys = 0;
  for (const auto& [first, second] : set.pairs())
    keys += static_cast<uint64_t>(std::min<__uint128_t>(profile.rows, __uint128_t{values(first)} * values(second)));
  return keys;
}

}  // namespace

MemoryEstimate estimate_memory(const DataProfile& profile, const Graph& graph, const TrainConfig& train,
                               size_t threads) {
  MemoryEstimate estimate{.batch = bytes_of_layers(graph, train.batch_size),
                          .reading = bytes_of_reading(profile, train.batch_size, threads)};
  double most_keys = 0;
  for (size_t table = 0; table < graph.layout.tables.size(); ++table) {
    const uint64_t rows = count_keys(profile, graph, table);
    const auto keys = static_cast<double>(rows);
    const size_t width = graph.layout.tables[table].width();
    const size_t row_floats = width * (1 + state_size(train.optimizers.sparse.kind));
    estimate.tables += static_cast<double>(Table::bytes_for(rows, row_floats, graph.layout.tables.size()));
    estimate.batch +=
        std::min(keys, static_cast<double>(train.batch_size)) * static_cast<double>(2 * sizeof(float) * width);
    most_keys = std::max(most_keys, keys);
  }
  // Beside the weights and their state, there is the gradient, and a copy while saving.
  estimate.dense = static_cast<double>(sizeof(float) * graph.layout.dense_size() *
                                       (3 + 2 * state_size(train.optimizers.dense.kind)));
  // A table is sorted by key to be saved.
  const double saving = std::min(kSavingBytes, estimate.tables) + sizeof(uint32_t) * most_keys;
  estimate.other = kProgramBytes + saving + kBytesPerValidationRow * static_cast<double>(profile.validating_rows) +
                   kKeptByAllocator * estimate.total();
  return estimate;
}

}  // namespace rectool
