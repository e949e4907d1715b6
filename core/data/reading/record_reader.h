#pragma once

#include "core/data/reading/file_reader.h"

namespace rectool {

// Gives the blocks of a list of files, one file after the other.
class RecordReader {
 public:
  // A request to `stop` ends a wait for bytes, with an exception.
  RecordReader(DataFiles files, ReadOptions options, std::stop_token stop = {});

  // Returns null at the end.
  std::shared_ptr<Block> next();
  // Does nothing if it has moved on from that file already.
  void skip_rest_of(size_t file);
  // Gives the share of all the files that so many bytes are.
  double share_of(uint64_t bytes) const {
    return static_cast<double>(bytes) / static_cast<double>(std::max<uint64_t>(total_bytes_, 1));
  }
  // For a look at the first rows: whether all that `next` reads can still be read again.
  bool can_look_further() const;

 private:
  DataFiles files_;
  ReadOptions options_;
  std::stop_token stop_;
  uint64_t total_bytes_ = 0;
  uint64_t finished_bytes_ = 0;
  uint64_t text_bytes_ = 0;
  size_t file_ = 0;
  std::unique_ptr<FileReader> reader_;
};

}  // namespace rectool
