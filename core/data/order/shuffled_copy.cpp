#include "core/data/order/shuffled_copy.h"

#include <algorithm>
#include <filesystem>
#include <numeric>

#include "core/base/error.h"
#include "core/data/batch_builder.h"
#include "core/data/cache/packed_rows.h"
#include "core/data/order/block_jobs.h"
#include "core/data/order/window_reader.h"
#include "kernels/matrix.h"

namespace rectool {
namespace {

constexpr size_t kChunkRecords = 64;

// Other programs need that disk too.
constexpr uint64_t kBytesLeftFree = uint64_t{256} << 20;

// A shuffled pass would meet some bad row, and the user is better served by the first.
void require_good_rows(const Dataset& dataset, std::string_view packed, const Source& source) {
  std::vector<Record> doubtful;
  for (ByteReader reader(packed); !reader.done();) {
    if (const Record record = take_packed_record(reader, source); !record.is_packed()) doubtful.push_back(record);
  }
  const Batch batch = build_batch(dataset, std::move(doubtful));
  if (!batch->problems.empty()) throw DataError("{}", batch->problems.front().describe());
}

std::string pack_included(const Dataset& dataset, const Block& block) {
  std::vector<Record> included;
  for (size_t i = 0; i < block.records.size(); ++i) {
    if (dataset.includes(block.file, block.first_record + i)) included.push_back(block.records[i]);
  }
  ByteWriter writer;
  pack_records(dataset, included, writer);
  std::string packed = writer.take();
  if (!dataset.bad_rows.skip) require_good_rows(dataset, packed, *block.source);
  return packed;
}

}  // namespace

ShuffledCopy::ShuffledCopy(const DatasetPtr& dataset, ThreadPool& pool) {
  map_blocks(dataset, pool, pack_included,
             [&](const Block& block, const std::string& packed) { append(block, packed); });
}

void ShuffledCopy::append(const Block& block, std::string_view packed) {
  if (file_.free_space() < kBytesLeftFree + packed.size()) throw IoError("the disk of $TMPDIR is nearly full");
  if (block.first_record == 0) sources_.push_back(block.source);
  const auto source = static_cast<uint32_t>(sources_.size() - 1);
  excluded_ += block.records.size();
  for (ByteReader reader(packed); !reader.done(); --excluded_) {
    if (chunks_.empty() || chunks_.back().records == kChunkRecords || chunks_.back().source != source)
      chunks_.push_back({bytes_ + packed.size() - reader.left(), source, 0});
    take_packed_record(reader, *block.source);
    ++chunks_.back().records;
  }
  file_.write(packed);
  bytes_ += packed.size();
}

std::shared_ptr<Block> ShuffledCopy::read(size_t chunk) const {
  const uint64_t start = chunks_[chunk].start;
  auto block = std::make_shared<Block>(Block{.source = sources_[chunks_[chunk].source]});
  block->text_bytes = (chunk + 1 < chunks_.size() ? chunks_[chunk + 1].start : bytes_) - start;
  block->text.resize(block->text_bytes);
  file_.read_at(start, std::span(block->text));
  block->records.reserve(chunks_[chunk].records);
  for (ByteReader reader(block->text); !reader.done();)
    block->records.push_back(take_packed_record(reader, *block->source));
  return block;
}

ShuffledCopy::Pass::Pass(const ShuffledCopy& copy, uint64_t seed)
    : copy_(copy),
      seed_(seed),
      windows_(std::max({ceil_div(copy.chunks_.size(), Window::kRecords / kChunkRecords),
                         ceil_div(copy.bytes_, Window::kBytes), size_t{1}})),
      stretches_(ceil_div(copy.chunks_.size(), windows_)),
      order_(stretches_) {
  // Windows are cut by rows, and not exactly where the stretches start again. Any part of this order is as mixed as the
  // whole.
  std::iota(order_.begin(), order_.end(), 0);
  if (windows_ > 1) std::ranges::sort(order_, {}, [&](size_t stretch) { return substream(~seed, stretch); });
}

std::shared_ptr<const Block> ShuffledCopy::Pass::next() {
  while (place_ < windows_ * stretches_) {
    const size_t window = place_ / stretches_;
    const size_t stretch = order_[place_ % stretches_];
    const size_t chunk = stretch * windows_ + (window + substream(seed_, stretch) % windows_) % windows_;
    ++place_;
    if (chunk >= copy_.chunks_.size()) continue;
    const std::shared_ptr<Block> block = copy_.read(chunk);
    block->progress = static_cast<double>(place_) / static_cast<double>(windows_ * stretches_);
    return block;
  }
  return nullptr;
}

}  // namespace rectool
