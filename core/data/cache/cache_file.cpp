#include "core/data/cache/cache_file.h"

#include "core/data/cache/packed_rows.h"

namespace rectool {
namespace {

struct FrameHead {
  uint64_t first_record;
  uint64_t text_bytes;
  uint64_t file_offset;
};

struct Trailer {
  uint64_t frames = 0;
  uint64_t checksum = 0;
};

std::string_view bytes_of(const std::vector<FrameEntry>& index) {
  return {reinterpret_cast<const char*>(index.data()), index.size() * sizeof(FrameEntry)};
}

}  // namespace

std::string pack_frame(const Dataset& dataset, const Block& block) {
  ByteWriter frame;
  frame.reserve(block.text_bytes);
  frame.put(FrameHead{block.first_record, block.text_bytes, block.file_offset});
  pack_records(dataset, block.records, frame);
  return frame.take();
}

void unpack_frame(Block& block) {
  ByteReader reader(block.text);
  const auto head = reader.get<FrameHead>();
  block.first_record = head.first_record;
  block.text_bytes = head.text_bytes;
  block.file_offset = head.file_offset;
  while (!reader.done()) block.records.push_back(take_packed_record(reader, *block.source));
}

void CacheFileWriter::add(std::string_view frame) {
  index_.push_back({frame.size(), hash_text(frame, stamp_)});
  draft_->write(frame);
}

void CacheFileWriter::commit() {
  draft_->write(bytes_of(index_));
  draft_->write(ByteWriter().put(Trailer{index_.size(), hash_text(bytes_of(index_), stamp_)}).take());
  draft_->commit();
}

CacheFileReader::CacheFileReader(File file, uint64_t stamp) : file_(std::move(file)), stamp_(stamp) {
  const uint64_t size = file_.size();
  Trailer trailer;
  if (size < sizeof stamp + sizeof trailer) throw IoError("it is cut off");
  const uint64_t index_end = size - sizeof trailer;
  file_.read_at(index_end, std::span(&trailer, 1));
  if (trailer.frames > (index_end - sizeof stamp) / (sizeof(FrameHead) + sizeof(FrameEntry)))
    throw IoError("it is cut off");
  index_.resize(trailer.frames);
  const uint64_t index_start = index_end - bytes_of(index_).size();
  file_.read_at(index_start, std::span(index_));
  if (hash_text(bytes_of(index_), stamp) != trailer.checksum) throw IoError("the checksum of its index differs");

  uint64_t offset = sizeof stamp;
  for (const FrameEntry& entry : index_) {
    if (entry.bytes > index_start - offset) throw IoError("a block is too long");
    offsets_.push_back(offset);
    offset += entry.bytes;
  }
}

void CacheFileReader::read(size_t frame, std::string& out) const {
  out.resize(index_[frame].bytes);
  file_.read_at(offsets_[frame], std::span(out));
  if (hash_text(out, stamp_) != index_[frame].checksum) throw IoError("a checksum differs");
}

}  // namespace rectool
