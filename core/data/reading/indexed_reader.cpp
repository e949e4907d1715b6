#include "core/data/reading/indexed_reader.h"

#include "core/base/error.h"

namespace rectool {

IndexedReader::IndexedReader(DatasetPtr dataset) : dataset_(std::move(dataset)), options_(dataset_->reading) {
  for (const BlockIndex::Extent& extent : dataset_->index->extents) total_records_ += extent.records;
}

std::shared_ptr<const Block> IndexedReader::next() {
  const BlockIndex& index = *dataset_->index;
  if (extent_ == index.extents.size()) return nullptr;
  const BlockIndex::Extent& extent = index.extents[extent_];
  const std::shared_ptr<Block> block = index.is_own(given_ - given_of_extent_, extent)
                                           ? read_own(extent)
                                           : std::make_shared<Block>(Block{.others_records = extent.records});
  block->file = extent.file;
  block->first_record = given_of_file_;
  for (uint64_t* count : {&given_, &given_of_file_, &given_of_extent_}) *count += block->size();
  block->progress = static_cast<double>(given_) / static_cast<double>(total_records_);
  if (given_of_extent_ < extent.records) return block;
  given_of_extent_ = 0;
  if (++extent_ < index.extents.size() && index.extents[extent_].file != extent.file) {
    given_of_file_ = 0;
    reader_.reset();
  }
  return block;
}

std::shared_ptr<Block> IndexedReader::read_own(const BlockIndex::Extent& extent) {
  const DataFile& file = dataset_->files[extent.file];
  if (!reader_) {
    // The start of the file says how its records are parsed.
    if (const std::shared_ptr<const Block> start = reader_.emplace(file, options_, std::stop_token()).next())
      dataset_->columns.require_in(*start->source);
  }
  if (given_of_extent_ == 0) reader_->read_only(extent.offset, extent.end, extent.line);
  std::shared_ptr<Block> block = reader_->next();
  if (!block || given_of_extent_ + block->size() > extent.records)
    throw DataError("{}:{}: the workers see different rows here\n  give them all the same file", shown(file),
                    extent.line);
  return block;
}

}  // namespace rectool
