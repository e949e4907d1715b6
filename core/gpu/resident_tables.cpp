#include "core/gpu/resident_tables.h"

#include "core/base/machine.h"

namespace rectool {
namespace {

// The rest is for the keys' indexes, the rows of a batch, scratch space, and the libraries' own needs.
constexpr double kDefaultBudgetShare = 0.7;

template <class T>
void upload(GpuBackend& gpu, const std::vector<T>& values, Buffer<T>& buffer) {
  gpu.upload(values.data(), buffer.reserve(gpu, values.size()), std::span(values).size_bytes());
}

}  // namespace

ResidentTables::ResidentTables(const Layout& layout, size_t state_size, uint64_t seed,
                               std::optional<double> budget_bytes, GpuBackend& gpu)
    : gpu_(gpu), counts_(layout.tables.size() + 1), missing_(layout.tables.size()) {
  for (const TableLayout& table : layout.tables) {
    const RowInitializer initializer(table, seed);
    tables_.push_back({.index = {table.name, gpu},
                       .seed = initializer.seed(),
                       .width = static_cast<uint32_t>(table.width()),
                       .row_floats = static_cast<uint32_t>(table.width() * (1 + state_size))});
    upload(gpu, initializer.by_column(), tables_.back().columns);
  }
  counts_on_gpu_.reserve(gpu, counts_.size());
  if (layout.tables.empty()) return;
  const std::optional<double> free = gpu.free_memory();
  const double bytes = budget_bytes.value_or(kDefaultBudgetShare * *free);
  require_memory(bytes, "the tables' budget", "lower train.table_memory_gib, or set train.table_device to cpu", free);
  capacity_ = static_cast<size_t>(bytes) / sizeof(float);
  memory_.reserve(gpu, capacity_);
}

const ResidentTables::Selection& ResidentTables::select(const KeySets& keys, Access access) {
  finish_select();
  gpu_.next_batch();
  for (size_t number = 0; number < keys.size(); ++number)
    tables_[number].index.reserve(tables_[number].size + (access == Access::kTrain ? keys[number].size() : 0));

  size_t count = 0;
  lookups_.clear();
  gpu_.stage_together([&] {
    for (size_t number = 0; number < keys.size(); ++number) {
      const Table& table = tables_[number];
      lookups_.push_back({.index = table.index.view(),
                          .keys = gpu_.stage(std::span(keys[number])),
                          .first = count,
                          .seed = table.seed,
                          .columns = table.columns.data(),
                          .width = table.width,
                          .floats = table.row_floats,
                          .vacant = table.vacant_on_gpu.data(),
                          .vacant_count = table.vacant.size()});
      count += keys[number].size();
    }
  });
  gpu_.zero(as_floats(counts_on_gpu_.data(), tables_.size()));
  gpu_.look_up({.tables = lookups_,
                .count = count,
                .create = access == Access::kTrain,
                .memory = memory_.data(),
                .capacity = capacity_,
                .used = counts_on_gpu_.data() + tables_.size(),
                .slots = selected_slots_.reserve(gpu_, count),
                .rows = selected_rows_.reserve(gpu_, count),
                .missing = counts_on_gpu_.data()});
  gpu_.start_download(as_floats(counts_on_gpu_.data(), counts_.size()), as_floats(counts_.data(), counts_.size()).data);
  unfinished_ = access;
  selection_ = {count, selected_rows_.data(), selected_slots_.data()};
  return selection_;
}

const std::vector<uint64_t>& ResidentTables::finish_select() {
  if (!unfinished_) return missing_;
  gpu_.finish_downloads();
  if (counts_.back() > capacity_) {
    throw ConfigError(
        "the tables have outgrown their {} on the GPU\n  raise train.table_memory_gib, set train.table_device to cpu, "
        "or bound the largest slots with `hash`; --resume allows the first two",
        format_bytes(static_cast<double>(capacity_ * sizeof(float))));
  }
  missing_.assign(counts_.begin(), counts_.end() - 1);
  for (size_t number = 0; number < tables_.size() && unfinished_ == Access::kTrain; ++number) {
    Table& table = tables_[number];
    table.size += missing_[number];
    table.vacant.resize(table.vacant.size() - std::min(table.vacant.size(), missing_[number]));
  }
  unfinished_.reset();
  return missing_;
}

size_t ResidentTables::size(size_t table) {
  finish_select();
  return tables_[table].size;
}

size_t ResidentTables::drop_idle(size_t number, uint64_t now, uint64_t idle) {
  finish_select();
  Table& table = tables_[number];
  std::vector<IndexSlot> slots = table.index.download();
  const auto is_kept = [&](const IndexSlot& slot) { return slot.step + idle > now; };
  const std::span<const IndexSlot> dropped(std::partition(slots.begin(), slots.end(), is_kept), slots.end());
  if (dropped.empty()) return 0;
  for (const IndexSlot& slot : dropped) table.vacant.push_back(slot.row);
  upload(gpu_, table.vacant, table.vacant_on_gpu);
  table.size -= dropped.size();
  table.index.replace(std::span(slots).first(table.size));
  return dropped.size();
}

void ResidentTables::export_rows(size_t table, const std::function<void(const RowBlock&)>& take) {
  finish_select();
  std::vector<IndexSlot> slots = tables_[table].index.download();
  std::ranges::sort(slots, {}, &IndexSlot::key);
  const size_t floats = tables_[table].row_floats;
  for (size_t first = 0; first < slots.size(); first += rows_per_block(floats)) {
    RowBlock block;
    std::vector<float*> rows;
    for (const IndexSlot& slot :
         std::span(slots).subspan(first, std::min(rows_per_block(floats), slots.size() - first))) {
      block.keys.push_back(slot.key);
      block.steps.push_back(slot.step);
      rows.push_back(slot.row);
    }
    block.values.resize(rows.size() * floats);
    const Matrix gathered = packed(exported_.reserve(gpu_, block.values.size()), rows.size(), floats);
    gpu_.next_batch();
    gpu_.export_rows(gpu_.stage(std::span(rows)), gathered);
    gpu_.download(gathered, block.values.data());
    take(block);
  }
}

void ResidentTables::import_rows(size_t table, const RowBlock& block) {
  KeySets keys(tables_.size());
  keys[table] = block.keys;
  select(keys, Access::kTrain);
  gpu_.stamp_slots(selection_.slots, selection_.count, 0, gpu_.stage(std::span(block.steps)));
  gpu_.write_rows(selection_.rows,
                  packed(gpu_.stage(std::span(block.values)), selection_.count, tables_[table].row_floats));
  finish_select();
}

}  // namespace rectool
