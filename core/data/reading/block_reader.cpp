#include "core/data/reading/block_reader.h"

#include "core/data/arrow/arrow_packer.h"

namespace rectool {

std::shared_ptr<const Block> BlockReader::next() {
  while (ahead_.empty() || (ahead_.back().packing.valid() && ahead_.size() <= 2 * pool_.size())) {
    const std::shared_ptr<Block> block = reader_.next();
    ahead_.push_back({block});
    if (block && block->own_source)
      ahead_.back().packing = pool_.submit([dataset = dataset_, block] { pack_arrow_rows(*dataset, *block); });
  }
  Ahead first = std::move(ahead_.front());
  ahead_.pop_front();
  if (first.packing.valid()) pool_.await(std::move(first.packing));
  return first.block;
}

void BlockReader::skip_rest_of(size_t file) {
  std::erase_if(ahead_, [&](const Ahead& each) { return each.block && each.block->file == file; });
  reader_.skip_rest_of(file);
}

}  // namespace rectool
