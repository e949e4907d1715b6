#include "core/data/split/row_scan.h"

#include "core/data/batch_builder.h"
#include "core/data/order/block_jobs.h"

namespace rectool {
namespace {

DatasetPtr dataset_to_scan(const Dataset& dataset, const std::string& group_column) {
  auto scanned = std::make_shared<Dataset>(dataset);
  scanned->hashes_rows = true;
  if (group_column.empty() || group_column == dataset.schema.group) return scanned;
  scanned->schema.group = group_column;
  scanned->columns = Columns(scanned->schema, true, {});
  scanned->name_wanted_columns();
  scanned->cache = nullptr;  // Its rows would lack that column.
  return scanned;
}

std::vector<RowFacts> facts_of(const Dataset& dataset, const Block& block) {
  const Batch batch = build_batch(dataset, block.records);
  std::vector<RowFacts> facts(block.records.size());
  for (size_t row = 0; row < batch->rows; ++row) {
    RowFacts& fact = facts[batch->positions[row]];
    fact = {.is_valid = true,
            .label = batch->labels.empty() ? 0 : batch->labels.front()[row],
            .hash = batch->row_hashes[row],
            .group = batch->groups[row]};
    if (!batch->times.empty()) fact.time = batch->times[row];
  }
  return facts;
}

}  // namespace

void scan_rows(const Dataset& dataset, const std::string& group_column, ThreadPool& pool,
               const std::function<void(size_t, std::span<const RowFacts>)>& visit) {
  map_blocks(dataset_to_scan(dataset, group_column), pool, facts_of,
             [&](const Block& block, const std::vector<RowFacts>& facts) { visit(block.file, facts); });
}

}  // namespace rectool
