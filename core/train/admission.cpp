#include "core/train/admission.h"

#include "core/data/key_map.h"
#include "core/train/data_share.h"

namespace rectool {
namespace {

constexpr size_t kCountedBatchRows = 4096;

using KeyCounts = KeyMap<uint64_t>;

// Turns each worker's counts into the sums over all workers.
void sum_over_workers(KeyCounts& counts, Collective& group) {
  if (group.size() == 1) return;
  const std::deque<KeyCounts::Entry> own = counts.entries();
  group.gather_items(
      own.size(), [&](size_t number, ByteWriter& writer) { writer.put(own[number]); },
      [&](ByteReader& reader) {
        const auto entry = reader.get<KeyCounts::Entry>();
        counts[entry.key] += entry.value;
      });
}

class AdmittedKeys final : public KeyFilter {
 public:
  std::vector<std::optional<KeyCounts>> tables;  // A table without an entry admits every key.

  std::vector<bool> admits(size_t table, std::span<const Key> keys) const override {
    std::vector<bool> admitted(keys.size(), true);
    if (!tables[table]) return admitted;
    tables[table]->prefetch(keys);
    for (size_t i = 0; i < keys.size(); ++i) admitted[i] = tables[table]->contains(keys[i]);
    return admitted;
  }
};

// Counts this worker's share of the rows. Training will report the bad ones.
void count_keys(const RunContext& context, const Dataset& data, std::span<const SparseSlot* const> owners,
                std::vector<KeyCounts>& counts) {
  auto lenient = std::make_shared<Dataset>(data);
  lenient->bad_rows.skip = true;
  const DataShare share = share_for_reading(lenient, kCountedBatchRows, context.cluster.data_split, context.group);
  for (BatchStream batches(share.data, share.options, context.pool); !batches.done();) {
    const Batch batch = batches.next();
    context.pool.parallel_for(owners.size(), [&](size_t i) {
      const size_t table = owners[i]->table;
      std::vector<uint64_t> times(batch->keys[table].size());
      for (size_t slot = 0; slot < batch->sparse.size(); ++slot) {
        if (data.schema.sparse[slot].table != table) continue;
        for (const uint32_t index : batch->sparse[slot].indices) ++times[index];
      }
      const std::vector<Key>& keys = batch->keys[table];
      counts[i].prefetch(keys);
      for (size_t index = 0; index < keys.size(); ++index) counts[i][keys[index]] += times[index];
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
    counts.emplace_back();
  }
  if (owners.empty()) return admission;
  context.log.info("counting keys, for min_count");
  count_keys(context, *data, owners, counts);

  auto admitted = std::make_shared<AdmittedKeys>();
  admitted->tables.resize(schema.tables.size());
  for (size_t i = 0; i < owners.size(); ++i) {
    const SparseSlot& slot = *owners[i];
    KeyCounts found = std::move(counts[i]);
    sum_over_workers(found, context.group);
    KeyCounts with_rows;
    if (context.group.is_leader()) {
      context.store.export_rows(slot.table, [&](const RowBlock& rows) {
        for (const Key key : rows.keys) with_rows[key] = 1;
      });
    }
    sum_over_workers(with_rows, context.group);

    KeyCounts& table = admitted->tables[slot.table].emplace();
    uint64_t values = 0;
    uint64_t rare = 0;
    for (const auto& [key, count] : found.entries()) {
      values += count;
      if (count >= slot.min_count || with_rows.contains(key)) {
        table[key] = count;
      } else {
        rare += count;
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
