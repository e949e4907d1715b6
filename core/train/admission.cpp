#include "core/train/admission.h"

#include "core/params/table.h"

namespace rectool {
namespace {

constexpr size_t kCountedBatchRows = 4096;
constexpr size_t kKeysPerGather = size_t{1} << 20;

// A table without values, where the step of a key's row is its count.
class KeyCounts {
 public:
  explicit KeyCounts(const std::string& name) : table_(Table::uninitialized({name})) {}

  void add(std::span<const Key> keys, std::span<const uint64_t> counts) {
    rows_.resize(keys.size());
    table_.locate(keys, true, rows_);
    for (size_t i = 0; i < keys.size(); ++i) Table::header(rows_[i]).step += counts[i];
  }

  size_t size() const { return table_.size(); }
  bool contains(Key key) const {
    float* row = nullptr;
    table_.find({&key, 1}, {&row, 1});
    return row != nullptr;
  }
  const Table::Header& operator[](size_t number) const { return Table::header(table_.row(number)); }

  // Each worker's counts become the sums over all.
  void add_up(Collective& group, const std::string& name) {
    if (group.size() == 1) return;
    const KeyCounts own = std::exchange(*this, KeyCounts(name));
    const size_t most = std::ranges::max(group.gather_values<uint64_t>(own.size()));
    for (size_t first = 0, stride = ceil_div(kKeysPerGather, group.size()); first < most; first += stride) {
      std::vector<Key> keys;
      std::vector<uint64_t> counts;
      for (size_t number = first; number < std::min(own.size(), first + stride); ++number) {
        keys.push_back(own[number].key);
        counts.push_back(own[number].step);
      }
      for (const std::string& part : group.gather(ByteWriter().put_array(keys).put_array(counts).take())) {
        ByteReader reader(part);
        keys = reader.get_array<std::vector<Key>>();
        counts.resize(keys.size());
        reader.get_into(std::span(counts));
        add(keys, counts);
      }
    }
  }

 private:
  Table table_;
  std::vector<float*> rows_;
};

class AdmittedKeys final : public KeyFilter {
 public:
  std::vector<std::optional<Table>> tables;  // absent: all are

  std::vector<bool> admits(size_t table, std::span<const Key> keys) const override {
    std::vector<bool> admitted(keys.size(), true);
    if (!tables[table]) return admitted;
    std::vector<float*> rows(keys.size());
    tables[table]->find(keys, rows);
    for (size_t i = 0; i < keys.size(); ++i) admitted[i] = rows[i] != nullptr;
    return admitted;
  }
};

// Counts this worker's share of the rows. Training will report the bad ones.
void count_keys(const RunContext& context, const Dataset& data, std::span<const SparseSlot* const> owners,
                std::vector<KeyCounts>& counts) {
  auto lenient = std::make_shared<Dataset>(data);
  lenient->bad_rows.skip = true;
  const DataShare share = share_of(lenient, kCountedBatchRows, false, context.cluster.data_split, context.group.rank(),
                                   context.group.size());
  for (BatchStream batches(share.data, share.options, context.pool); !batches.done();) {
    const Batch batch = batches.next();
    context.pool.parallel_for(owners.size(), [&](size_t i) {
      const size_t table = owners[i]->table;
      std::vector<uint64_t> times(batch->keys[table].size());
      for (size_t slot = 0; slot < batch->sparse.size(); ++slot) {
        if (data.schema.sparse[slot].table != table) continue;
        for (const uint32_t index : batch->sparse[slot].indices) ++times[index];
      }
      counts[i].add(batch->keys[table], times);
    });
  }
}

}  // namespace

Admission admit_common_keys(const RunContext& context, const DatasetPtr& data) {
  const Schema& schema = data->schema;
  Admission admission{data, std::vector<double>(schema.tables.size())};
  std::vector<const SparseSlot*> owners;
  std::vector<KeyCounts> counts;
  for (const SparseSlot& slot : schema.sparse) {
    if (slot.min_count == 1) continue;
    owners.push_back(&slot);
    counts.emplace_back(slot.name);
  }
  if (owners.empty()) return admission;
  context.log.info("counting keys, for min_count");
  count_keys(context, *data, owners, counts);

  auto admitted = std::make_shared<AdmittedKeys>();
  admitted->tables.resize(schema.tables.size());
  for (size_t i = 0; i < owners.size(); ++i) {
    const SparseSlot& slot = *owners[i];
    KeyCounts found = std::move(counts[i]);
    found.add_up(context.group, slot.name);
    KeyCounts held(slot.name);
    if (context.group.is_leader()) {
      context.store.export_rows(
          slot.table, [&](const RowBlock& rows) { held.add(rows.keys, std::vector<uint64_t>(rows.keys.size())); });
    }
    held.add_up(context.group, slot.name);

    Table& table = admitted->tables[slot.table].emplace(Table::uninitialized({slot.name}));
    uint64_t values = 0;
    uint64_t rare = 0;
    for (size_t number = 0; number < found.size(); ++number) {
      const Table::Header& entry = found[number];
      values += entry.step;
      if (float* row = nullptr; entry.step >= slot.min_count || held.contains(entry.key)) {
        table.locate({&entry.key, 1}, true, {&row, 1});
      } else {
        rare += entry.step;
      }
    }
    if (values > 0) admission.rare_shares[slot.table] = static_cast<double>(rare) / static_cast<double>(values);
    context.log.info("slot {}: {} of {} admitted", quote(slot.name), with_commas(table.size()),
                     count_of(found.size(), "key"));
    if (table.size() == 0) {
      context.log.warn("nothing_admitted", "no key of slot {} comes {} times, so it is not used; lower its min_count",
                       quote(slot.name), slot.min_count);
    }
  }
  auto filtered = std::make_shared<Dataset>(*data);
  filtered->filter = std::move(admitted);
  admission.data = std::move(filtered);
  return admission;
}

}  // namespace rectool
