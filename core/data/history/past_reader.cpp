#include "core/data/history/past_reader.h"

#include "core/data/batch_builder.h"
#include "core/data/order/block_jobs.h"

namespace rectool {
namespace {

Key only_key(const Batch& batch, const Schema& schema, size_t slot, size_t row) {
  const SlotEntries& entries = batch->sparse[slot];
  if (entries.start(row) == entries.start(row + 1)) return missing_key();
  return batch->keys[schema.sparse[slot].table][entries.indices[entries.start(row)]];
}

}  // namespace

PastRows read_past_rows(const DatasetPtr& data, ThreadPool& pool) {
  const Schema& schema = data->schema;
  const size_t user_slot = *find_named(schema.sparse, *schema.user);
  std::vector<size_t> sources;
  for (const size_t slot : history_slots(schema))
    sources.push_back(*find_named(schema.sparse, *schema.sparse[slot].history_of));
  const bool takes_all = schema.labels.front().kind != LabelKind::kBinary;

  std::vector<PastRows::Row> rows;
  std::vector<Key> values;
  const auto add_block = [&](const Block& block, const Batch& batch) {
    for (size_t row = 0; row < batch->rows; ++row) {
      const Key user = only_key(batch, schema, user_slot, row);
      if (user == missing_key() || batch->times[row] == kNoTime || (!takes_all && batch->labels.front()[row] == 0))
        continue;
      const bool is_held_out =
          data->holdout && data->holdout->contains(block.file, block.first_record + batch->positions[row]);
      rows.push_back({user, batch->times[row], static_cast<uint32_t>(values.size()), is_held_out ? 1U : 0U});
      for (const size_t slot : sources) values.push_back(only_key(batch, schema, slot, row));
    }
  };
  map_blocks(
      data, pool, [](const Dataset& dataset, const Block& block) { return build_batch(dataset, block.records); },
      add_block);
  return {std::move(rows), std::move(values), sources.size()};
}

DatasetPtr with_past(const DatasetPtr& data, std::shared_ptr<const PastRows> past) {
  if (!data || !past) return data;
  auto copy = std::make_shared<Dataset>(*data);
  copy->past = std::move(past);
  return copy;
}

}  // namespace rectool
