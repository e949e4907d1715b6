#include "core/data/reading/file_reader.h"

#include "core/data/arrow/parquet_reader.h"
#include "core/data/text/text_reader.h"

namespace rectool {

std::unique_ptr<FileReader> open_reader(const DataFile& file, ReadOptions& options, const std::stop_token& stop) {
  if (!options.pipe && is_parquet(file, options.format)) return std::make_unique<ParquetReader>(file, options);
  return std::make_unique<TextReader>(file, options, stop);
}

}  // namespace rectool
