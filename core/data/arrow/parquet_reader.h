#pragma once

#include "core/data/arrow/arrow_rows.h"
#include "core/data/arrow/parquet_module.h"
#include "core/data/reading/file_reader.h"

namespace rectool {

// Tells by the file's first bytes, or else by its name or the format that was asked for.
bool is_parquet(const DataFile& file, Format format);

// Reads the wanted columns of a Parquet file, a row group at a time.
class ParquetReader final : public FileReader {
 public:
  // `options` must outlive the reader. A wanted column whose type is not supported is a DataError.
  ParquetReader(const DataFile& file, ReadOptions& options);

  std::shared_ptr<Block> next() override;
  bool jump_to(double share) override;

 private:
  void choose_columns(const std::vector<ArrowColumn>& columns, ReadOptions& options);
  std::shared_ptr<Source> make_source(const std::shared_ptr<const ArrowRows>& rows) const;
  std::shared_ptr<const ArrowRows> read_batch();
  // Calls Arrow, and turns its failures into DataErrors.
  template <class Call>
  auto through_arrow(const Call& call) const;

  DataFile data_;
  File file_;
  const ReadOptions& options_;
  std::unique_ptr<ParquetFile> parquet_;
  std::vector<ParquetFile::RowGroup> groups_;
  std::vector<uint64_t> rows_before_{0};  // by row group, and then the total
  std::vector<int> fields_;               // the top-level ones that are read
  std::shared_ptr<const ArrowLayout> layout_;
  std::shared_ptr<Source> source_;

  size_t group_ = 0;
  uint64_t rows_read_ = 0;
  std::optional<Released<ArrowArrayStream>> stream_;  // of `group_`; after `parquet_`, which it refers to
};

}  // namespace rectool
