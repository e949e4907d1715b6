#include "core/train/data_share.h"

#include "core/data/reading/block_index.h"

namespace rectool {
namespace {

// Below this, every worker can read all the files in a few milliseconds.
constexpr uint64_t kMinBytesToIndex = uint64_t{2} << 20;
constexpr size_t kExtentsPerWorkerInWindow = 2;

std::string encode_stretches(const std::optional<std::vector<ScannedStretch>>& stretches) {
  ByteWriter writer;
  if (!stretches) return writer.take();
  writer.put<uint64_t>(stretches->size());
  for (const ScannedStretch& stretch : *stretches) writer.put(stretch.summary).put_array(stretch.extents);
  return writer.take();
}

// A window of long records ends by its bytes, where only a reader of all of them can know.
bool windows_end_by_records(std::span<const BlockIndex::Extent> extents) {
  uint64_t records = 0;
  uint64_t bytes = 0;
  for (size_t first = 0, last = 0; last < extents.size(); ++last) {
    records += extents[last].records;
    bytes += extents[last].end - extents[last].offset;
    // This leaves the extents that a window which ends in the last can reach.
    for (; records - extents[first].records > Window::kRecords + extents[last].records; ++first) {
      records -= extents[first].records;
      bytes -= extents[first].end - extents[first].offset;
    }
    if (bytes > Window::kBytes / 4 * 3) return false;
  }
  return true;
}

DataShare share_of_round(const DatasetPtr& data, size_t round, DataSplit split, const Collective& group) {
  const size_t rank = group.rank();
  const size_t workers = group.size();
  // A worker with files of its own must get on with them, however small the batch.
  if (split != DataSplit::kRows) round = std::max(round, workers);
  const size_t first = round * rank / workers;
  const size_t count = round * (rank + 1) / workers - first;
  if (split == DataSplit::kRows) return {data, {.batch_size = count, .before = first, .after = round - first - count}};
  return {split == DataSplit::kFiles ? every_nth_file(*data, rank, workers) : data,
          {.batch_size = count, .first_position = first}};
}

bool can_read_own_blocks(const Dataset& data) { return data.index && !data.sample && !data.keeps_format_1_windows; }

}  // namespace

DatasetPtr with_block_index(const DatasetPtr& data, const WorkerContext& context) {
  Collective& group = context.group;
  if (!data || group.size() == 1 || context.cluster.data_split != DataSplit::kRows || data->reading.pipe) return data;
  uint64_t bytes = 0;
  for (const DataFile& file : data->files) bytes += file.identity().bytes;
  if (bytes < kMinBytesToIndex) return data;
  BlockIndex index{group.rank(), group.size(), ceil_div(Window::kRecords, kExtentsPerWorkerInWindow * group.size())};
  std::vector<ScannedStretch> stretches;
  // A cache is made and read whole. One worker may have it alone, so this is decided together.
  for (const std::string& part :
       group.gather(data->cache ? "" : encode_stretches(scan_share(data->files, data->reading, index)))) {
    if (part.empty()) return data;
    ByteReader reader(part);
    for (auto left = reader.get<uint64_t>(); left > 0; --left)
      stretches.push_back({reader.get<ScannedStretch::Summary>(), reader.get_array<std::vector<BlockIndex::Extent>>()});
  }
  std::optional<std::vector<BlockIndex::Extent>> extents = join_stretches(data->files, stretches);
  if (!extents || !windows_end_by_records(*extents)) return data;
  index.extents = std::move(*extents);
  context.log.info("each worker reads its own blocks of {}",
                   shown(data->files.front()) + (data->files.size() > 1 ? " and the files after it" : ""));
  auto indexed = std::make_shared<Dataset>(*data);
  indexed->index = std::make_shared<const BlockIndex>(std::move(index));
  return indexed;
}

DataShare share_for_training(const DatasetPtr& data, bool is_shuffled, const WorkerContext& context) {
  const size_t round = context.batch_size * context.cluster.updates_per_round(context.group.size());
  // Only shuffling spreads a round over the blocks of all workers.
  if (is_shuffled && can_read_own_blocks(*data) && !data->shuffled)
    return {data, {.batch_size = round, .reads_own_blocks = true}};
  return share_of_round(data, round, context.cluster.data_split, context.group);
}

DataShare share_for_reading(const DatasetPtr& data, size_t batch_size, DataSplit split, const Collective& group) {
  if (can_read_own_blocks(*data)) return {data, {.batch_size = batch_size, .reads_own_blocks = true}};
  return share_of_round(data, batch_size * group.size(), split, group);
}

}  // namespace rectool
