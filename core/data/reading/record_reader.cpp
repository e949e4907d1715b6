#include "core/data/reading/record_reader.h"

#include "core/data/text/text_reader.h"

namespace rectool {

RecordReader::RecordReader(DataFiles files, ReadOptions options, std::stop_token stop)
    : files_(std::move(files)), options_(std::move(options)), stop_(std::move(stop)) {
  if (is_piped_in(files_)) return;
  for (const DataFile& file : files_) total_bytes_ += file.identity().bytes;
}

// One block may take three times the longest record.
bool RecordReader::can_look_further() const {
  return !is_piped_in(files_) || text_bytes_ + 4 * kMaxRecordBytes < kReplayedBytes;
}

std::shared_ptr<Block> RecordReader::next() {
  for (; file_ < files_.size(); skip_rest_of(file_)) {
    if (!reader_) reader_ = open_reader(files_[file_], options_, stop_);
    std::shared_ptr<Block> block = reader_->next();
    if (!block) continue;
    block->file = file_;
    block->progress = share_of(finished_bytes_ + block->file_offset);
    text_bytes_ += block->text_bytes;
    return block;
  }
  return nullptr;
}

void RecordReader::skip_rest_of(size_t file) {
  if (file != file_) return;
  finished_bytes_ += files_[file].identity().bytes;
  reader_.reset();
  ++file_;
}

}  // namespace rectool
