#include "core/data/reading/block_index.h"

#include "core/base/error.h"
#include "core/data/files/piecewise_hash.h"
#include "core/data/text/text_reader.h"

namespace rectool {
namespace {

// Gives where in a file the share of a worker begins. `before` is the size of the files before it.
uint64_t start_of_share(uint64_t total, size_t rank, size_t workers, uint64_t before, uint64_t size) {
  const auto cut = static_cast<uint64_t>(__uint128_t{total} * rank / workers);
  if (cut >= before + size) return size;
  // A worker that began near the start of a file might take a title or the header for a record.
  constexpr uint64_t kMinOffset = 4 * PiecewiseHash::kPieceBytes;
  return cut < before + kMinOffset ? 0 : (cut - before) / PiecewiseHash::kPieceBytes * PiecewiseHash::kPieceBytes;
}

std::optional<ScannedStretch> scan_stretch(const DataFiles& files, size_t file, uint64_t first, uint64_t end,
                                           ReadOptions& options, uint64_t records_per_extent) {
  const uint64_t size = files[file].identity().bytes;
  const std::unique_ptr<FileReader> opened = open_reader(files[file], options);
  auto* const reader = dynamic_cast<TextReader*>(opened.get());
  if (reader == nullptr || !reader->can_seek()) return std::nullopt;
  ScannedStretch stretch{{file, first, PiecewiseHash::sum_of(files[file].open(), first, end), size}};
  if (first > 0) {
    if (!reader->next()) return std::nullopt;
    reader->read_only(first - 1, size, 1);
    reader->skip_line();
  }
  std::vector<BlockIndex::Extent>& extents = stretch.extents;
  while (const std::shared_ptr<const Block> block = reader->next()) {
    for (const Record& record : block->records) {
      const uint64_t offset = block->file_offset - (block->text.data() + block->text.size() - record.text.data());
      if (offset >= end) {
        stretch.summary.next_offset = offset;
        stretch.summary.next_line = record.line;
        return stretch;
      }
      if (extents.empty() || extents.back().records == records_per_extent)
        extents.push_back({file, offset, record.line});
      ++extents.back().records;
    }
  }
  return stretch;
}

}  // namespace

std::optional<std::vector<ScannedStretch>> scan_share(const DataFiles& files, ReadOptions options,
                                                      const BlockIndex& shape) {
  uint64_t total = 0;
  for (const DataFile& file : files) total += file.identity().bytes;
  std::vector<ScannedStretch> stretches;
  try {
    for (uint64_t file = 0, before = 0; file < files.size(); before += files[file++].identity().bytes) {
      const uint64_t size = files[file].identity().bytes;
      const uint64_t first = start_of_share(total, shape.rank, shape.workers, before, size);
      const uint64_t end = start_of_share(total, shape.rank + 1, shape.workers, before, size);
      if (first == end) continue;
      std::optional<ScannedStretch> stretch = scan_stretch(files, file, first, end, options, shape.records_per_extent);
      if (!stretch) return std::nullopt;
      stretches.push_back(std::move(*stretch));
    }
  } catch (const DataError&) {
    return std::nullopt;
  }
  return stretches;
}

std::optional<std::vector<BlockIndex::Extent>> join_stretches(const DataFiles& files,
                                                              std::span<const ScannedStretch> stretches) {
  std::vector<BlockIndex::Extent> extents;
  std::vector<uint64_t> hashes(files.size());
  ScannedStretch::Summary last;  // with the lines of the file
  for (const auto& [summary, found] : stretches) {
    uint64_t lines_before = 0;
    if (summary.first > 0) {
      if ((found.empty() ? summary.next_offset : found.front().offset) != last.next_offset) return std::nullopt;
      lines_before = last.next_line - (found.empty() ? summary.next_line : found.front().line);
    }
    for (size_t i = 0; i < found.size(); ++i) {
      BlockIndex::Extent& extent = extents.emplace_back(found[i]);
      extent.line += lines_before;
      extent.end = i + 1 < found.size() ? found[i + 1].offset : summary.next_offset;
    }
    hashes.at(summary.file) += summary.hash;
    last = summary;
    last.next_line += lines_before;
  }
  for (size_t file = 0; file < files.size(); ++file) files[file].note_whole_hash(hashes[file]);
  return extents;
}

}  // namespace rectool
