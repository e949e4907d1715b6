#pragma once

#include <deque>
#include <utility>

#include "core/data/cache/cached_reader.h"

namespace rectool {

// Makes one pass over a dataset's files. The pool calls map(dataset, block) for several blocks at once, and the calling
// thread gets take(block, result) in the order of the files.
template <class Map, class Take>
void map_blocks(const DatasetPtr& dataset, ThreadPool& pool, Map map, const Take& take) {
  using Result = std::invoke_result_t<Map, const Dataset&, const Block&>;
  std::deque<std::pair<std::shared_ptr<const Block>, PoolJob<Result>>> started;
  const auto finish_oldest = [&] {
    take(*started.front().first, pool.help_until_done(std::move(started.front().second)));
    started.pop_front();
  };
  CachedReader reader(dataset, pool, {});
  while (const std::shared_ptr<const Block> block = reader.next()) {
    if (block->first_record == 0) dataset->columns.require_in(*block->source);
    started.emplace_back(block, pool.submit([dataset, map, block] { return map(*dataset, *block); }));
    if (started.size() > 2 * pool.size()) finish_oldest();
  }
  while (!started.empty()) finish_oldest();
}

}  // namespace rectool
