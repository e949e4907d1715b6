#pragma once

#include "core/data/record.h"

namespace rectool {

// Finds the records of one file, without parsing them.
class FileReader {
 public:
  FileReader() = default;
  FileReader(const FileReader&) = delete;
  FileReader& operator=(const FileReader&) = delete;
  virtual ~FileReader() = default;

  // Returns null at the end. The block's `file` and `progress` are left to the caller.
  virtual std::shared_ptr<Block> next() = 0;
  // Goes on from about that share of the file, or returns false if it cannot get further that way. It is only for
  // samples: afterwards the records' numbers may be unknown, and in text the first may be a part of one.
  virtual bool jump_to(double share) = 0;
};

// Opens a file of any format. A header's names are added to `options`, because later files may spell them otherwise
// while the schema is still being inferred. A request to `stop` ends a wait for bytes, with an exception.
std::unique_ptr<FileReader> open_reader(const DataFile& file, ReadOptions& options, const std::stop_token& stop = {});

}  // namespace rectool
