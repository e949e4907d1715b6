#include "core/gpu/resident_tables.h"

#include <cstring>

#include "core/base/machine.h"

namespace rectool {
namespace {

// The rest is for the rows of a batch, scratch space, and the libraries' own needs.
constexpr double kDefaultBudgetShare = 0.7;

float* address_in(const float* entry) {
  float* address = nullptr;
  std::memcpy(static_cast<void*>(&address), entry, sizeof address);
  return address;
}

void set_address(float* entry, float* address) { std::memcpy(entry, static_cast<void*>(&address), sizeof address); }

}  // namespace

ResidentTables::ResidentTables(const Layout& layout, size_t state_size, uint64_t seed,
                               std::optional<double> budget_bytes, GpuBackend& gpu, ThreadPool& pool)
    : layout_(layout), state_size_(state_size), gpu_(gpu), pool_(pool), vacant_(layout.tables.size()) {
  for (const TableLayout& table : layout.tables) {
    directories_.push_back(Table::uninitialized({table.name, {{.dim = sizeof(uintptr_t) / sizeof(float)}}}));
    initializers_.emplace_back(table, seed);
  }
  if (layout.tables.empty()) return;
  const std::optional<double> free = gpu.free_memory();
  const double bytes = budget_bytes.value_or(kDefaultBudgetShare * *free);
  require_memory(bytes, "the tables' budget", "lower train.table_memory_gib, or set train.table_device to cpu", free);
  capacity_ = static_cast<size_t>(bytes) / sizeof(float);
  memory_.reserve(gpu, capacity_);
}

float* ResidentTables::claim(size_t floats) {
  if (floats > capacity_ - used_) {
    throw ConfigError(
        "the tables have outgrown their {} on the GPU\n  raise train.table_memory_gib, set train.table_device to cpu, "
        "or "
        "bound the largest slots with `hash`; --resume allows the first two",
        format_bytes(static_cast<double>(capacity_ * sizeof(float))));
  }
  return memory_.data() + std::exchange(used_, used_ + floats);
}

const ResidentTables::Selection& ResidentTables::select(const KeySets& keys, Access access) {
  std::vector<size_t> starts{0};
  std::vector<size_t> sizes_before;
  for (size_t table = 0; table < keys.size(); ++table) {
    starts.push_back(starts.back() + keys[table].size());
    sizes_before.push_back(size(table));
  }
  selection_.rows.resize(starts.back());
  selection_.headers.resize(starts.back());
  selection_.unseen.assign(keys.size(), 0);
  // The rows are first the directory's entries.
  pool_.parallel_for(keys.size(), [&](size_t table) {
    directories_[table].locate(keys[table], access == Access::kTrain,
                               std::span(selection_.rows).subspan(starts[table], keys[table].size()));
  });
  create_rows(std::move(sizes_before));
  pool_.parallel_for(keys.size(), [&](size_t table) {
    uint64_t unseen = 0;
    for (size_t i = starts[table]; i < starts[table + 1]; ++i) {
      float* entry = selection_.rows[i];
      unseen += entry == nullptr ? 1 : 0;
      selection_.headers[i] = entry == nullptr ? nullptr : &Table::header(entry);
      selection_.rows[i] = entry == nullptr ? nullptr : address_in(entry);
    }
    selection_.unseen[table] = unseen;
  });
  return selection_;
}

size_t ResidentTables::drop_idle(size_t table, uint64_t now, uint64_t idle) {
  return directories_[table].drop_idle(now, idle,
                                       [&](const float* entry) { vacant_[table].push_back(address_in(entry)); });
}

// Gives as many of the new rows from `first` on as it can the places of dropped ones, and says how many.
size_t ResidentTables::reuse_places(size_t table, size_t first) {
  std::vector<float*>& vacant = vacant_[table];
  const size_t count = std::min(vacant.size(), size(table) - first);
  if (count == 0) return 0;
  const std::span<float* const> places = std::span(vacant).last(count);
  new_values_.assign(count * row_floats(table), 0);
  for (size_t i = 0; i < count; ++i) {
    float* entry = directories_[table].row(first + i);
    initializers_[table](Table::header(entry).key, &new_values_[i * row_floats(table)]);
    set_address(entry, places[i]);
  }
  gpu_.write_rows(places, packed(gpu_.stage(std::span(new_values_)), count, row_floats(table)));
  vacant.resize(vacant.size() - count);
  return count;
}

// The other new rows of all tables lie together, so they go up as one array.
void ResidentTables::create_rows(std::vector<size_t> sizes_before) {
  std::vector<size_t> starts{0};
  for (size_t table = 0; table < sizes_before.size(); ++table) {
    sizes_before[table] += reuse_places(table, sizes_before[table]);
    starts.push_back(starts.back() + (size(table) - sizes_before[table]) * row_floats(table));
  }
  const size_t floats = starts.back();
  if (floats == 0) return;
  float* const place = claim(floats);
  new_values_.assign(floats, 0);
  pool_.parallel_for(sizes_before.size(), [&](size_t table) {
    for (size_t number = sizes_before[table], at = starts[table]; number < size(table);
         ++number, at += row_floats(table)) {
      float* entry = directories_[table].row(number);
      initializers_[table](Table::header(entry).key, &new_values_[at]);
      set_address(entry, place + at);
    }
  });
  gpu_.copy(packed(gpu_.stage(std::span(new_values_)), 1, floats), assign(packed(place, 1, floats)));
}

void ResidentTables::stamp(uint64_t step) {
  for (Table::Header* header : selection_.headers) header->step = step;
}

std::vector<float*> ResidentTables::idle_rows(size_t table, uint64_t step) const {
  std::vector<float*> idle;
  for (size_t number = 0; number < size(table); ++number) {
    float* entry = directories_[table].row(number);
    if (Table::header(entry).step != step) idle.push_back(address_in(entry));
  }
  return idle;
}

void ResidentTables::export_rows(size_t table, const std::function<void(const RowBlock&)>& take) {
  const std::vector<uint32_t> order = directories_[table].sorted();
  const size_t floats = row_floats(table);
  for (size_t first = 0; first < order.size(); first += rows_per_block(floats)) {
    RowBlock block;
    std::vector<float*> rows;
    for (const uint32_t number :
         std::span(order).subspan(first, std::min(rows_per_block(floats), order.size() - first))) {
      float* entry = directories_[table].row(number);
      block.keys.push_back(Table::header(entry).key);
      block.steps.push_back(Table::header(entry).step);
      rows.push_back(address_in(entry));
    }
    block.values.resize(rows.size() * floats);
    const Matrix gathered = packed(exported_.reserve(gpu_, block.values.size()), rows.size(), floats);
    gpu_.next_batch();
    gpu_.read_rows(rows, {}, gathered);
    gpu_.download(gathered, block.values.data());
    take(block);
  }
}

void ResidentTables::import_rows(size_t table, const RowBlock& block) {
  KeySets keys(directories_.size());
  keys[table] = block.keys;
  gpu_.next_batch();
  select(keys, Access::kTrain);
  for (size_t i = 0; i < block.steps.size(); ++i) selection_.headers[i]->step = block.steps[i];
  gpu_.write_rows(selection_.rows, packed(gpu_.stage(std::span(block.values)), block.keys.size(), row_floats(table)));
}

}  // namespace rectool
