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
    : layout_(layout),
      state_size_(state_size),
      gpu_(gpu),
      pool_(pool),
      vacant_(layout.tables.size()),
      new_rows_(layout.tables.size()) {
  for (const TableLayout& table : layout.tables) {
    directories_.push_back(Table::uninitialized({table.name, {{.dim = sizeof(uintptr_t) / sizeof(float)}}}));
    const std::vector<Initializer> columns = initializers_.emplace_back(table, seed).by_column();
    Initializer* const copy = column_initializers_.emplace_back().reserve(gpu, columns.size());
    gpu.upload(columns.data(), copy, std::span(columns).size_bytes());
  }
  if (layout.tables.empty()) return;
  const std::optional<double> free = gpu.free_memory();
  const double bytes = budget_bytes.value_or(kDefaultBudgetShare * *free);
  require_memory(bytes, "the tables' budget", "lower train.table_memory_gib, or set train.table_device to cpu", free);
  capacity_ = static_cast<size_t>(bytes) / sizeof(float);
  memory_.reserve(gpu, capacity_);
}

// Any thread may call it. Where a row lies then differs from run to run, which changes no result.
float* ResidentTables::claim(size_t floats) {
  const size_t first = used_.fetch_add(floats);
  if (first + floats > capacity_) {
    throw ConfigError(
        "the tables have outgrown their {} on the GPU\n  raise train.table_memory_gib, set train.table_device to cpu, "
        "or "
        "bound the largest slots with `hash`; --resume allows the first two",
        format_bytes(static_cast<double>(capacity_ * sizeof(float))));
  }
  return memory_.data() + first;
}

const ResidentTables::Selection& ResidentTables::select(const KeySets& keys, Access access) {
  selection_.starts.assign(1, 0);
  for (const std::vector<Key>& table : keys) selection_.starts.push_back(selection_.starts.back() + table.size());
  selection_.rows.resize(selection_.starts.back());
  selection_.headers.resize(selection_.starts.back());
  selection_.unseen.resize(keys.size());
  pool_.parallel_for(keys.size(), [&](size_t table) { select_in(table, keys[table], access); });

  all_new_rows_.clear();
  for (const std::vector<NewRow>& rows : new_rows_) all_new_rows_.insert(all_new_rows_.end(), rows.begin(), rows.end());
  gpu_.initialize_rows(all_new_rows_);
  return selection_;
}

void ResidentTables::select_in(size_t table, std::span<const Key> keys, Access access) {
  const std::span<float*> rows = std::span(selection_.rows).subspan(selection_.starts[table], keys.size());
  const std::span<Table::Header*> headers =
      std::span(selection_.headers).subspan(selection_.starts[table], keys.size());
  const size_t size_before = size(table);
  // The rows are first the directory's entries.
  directories_[table].locate(keys, access == Access::kTrain, rows);
  place_new_rows(table, size_before);
  selection_.unseen[table] = std::ranges::count(rows, nullptr);
  for (size_t i = 0; i < rows.size(); ++i) {
    float* const entry = rows[i];
    headers[i] = entry == nullptr ? nullptr : &Table::header(entry);
    rows[i] = entry == nullptr ? nullptr : address_in(entry);
  }
}

// The directory's entries from `first` on take the places of dropped rows, and then fresh ones.
void ResidentTables::place_new_rows(size_t table, size_t first) {
  std::vector<float*>& vacant = vacant_[table];
  const size_t count = size(table) - first;
  const size_t reused = std::min(count, vacant.size());
  const size_t floats = row_floats(table);
  float* const fresh = claim((count - reused) * floats);
  new_rows_[table].clear();
  for (size_t i = 0; i < count; ++i) {
    float* const entry = directories_[table].row(first + i);
    float* const place = i < reused ? vacant[vacant.size() - reused + i] : fresh + (i - reused) * floats;
    set_address(entry, place);
    new_rows_[table].push_back({.values = place,
                                .seed = initializers_[table].seed_of(Table::header(entry).key),
                                .columns = column_initializers_[table].data(),
                                .width = static_cast<uint32_t>(layout_.tables[table].width()),
                                .floats = static_cast<uint32_t>(floats)});
  }
  vacant.resize(vacant.size() - reused);
}

size_t ResidentTables::drop_idle(size_t table, uint64_t now, uint64_t idle) {
  return directories_[table].drop_idle(now, idle,
                                       [&](const float* entry) { vacant_[table].push_back(address_in(entry)); });
}

void ResidentTables::stamp(uint64_t step) {
  pool_.parallel_for(directories_.size(), [&](size_t table) {
    for (size_t i = selection_.starts[table]; i < selection_.starts[table + 1]; ++i) selection_.headers[i]->step = step;
  });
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
    gpu_.read_rows(gpu_.stage(std::span(rows)), nullptr, gathered);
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
  gpu_.write_rows(gpu_.stage(std::span(selection_.rows)),
                  packed(gpu_.stage(std::span(block.values)), block.keys.size(), row_floats(table)));
}

}  // namespace rectool
