#pragma once

#include <memory>
#include <vector>

#include "core/base/file.h"
#include "core/data/dataset.h"
#include "kernels/thread_pool.h"

namespace rectool {

// The rows of a dataset's split, packed in a temporary file, from which a pass can take them in any order. It does so
// by chunks of 64 rows, so its memory is a few bytes per chunk. Any number of threads may read it.
class ShuffledCopy {
 public:
  // Reads the dataset once. A disk without room is an IoError.
  ShuffledCopy(const DatasetPtr& dataset, ThreadPool& pool);

  uint64_t excluded() const { return excluded_; }

  // One pass. The copy is divided into as many stretches as a window has chunks, and each window gets one chunk of each
  // stretch. So every window is like the whole, however the files were sorted.
  class Pass {
   public:
    Pass(const ShuffledCopy& copy, uint64_t seed);
    // Returns null at the end.
    std::shared_ptr<const Block> next();

   private:
    const ShuffledCopy& copy_;
    uint64_t seed_;
    size_t windows_;
    size_t stretches_;
    std::vector<size_t> order_;  // of the stretches
    size_t place_ = 0;           // It counts windows times stretches.
  };

 private:
  struct Chunk {
    uint64_t start;
    uint32_t source;
    uint32_t records;
  };

  void append(const Block& block, std::string_view packed);
  std::shared_ptr<Block> read(size_t chunk) const;

  File file_ = File::temporary();
  uint64_t bytes_ = 0;
  std::vector<Chunk> chunks_;
  std::vector<std::shared_ptr<const Source>> sources_;
  uint64_t excluded_ = 0;
};

}  // namespace rectool
