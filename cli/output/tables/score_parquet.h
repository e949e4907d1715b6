#pragma once

#include <memory>

#include "cli/output/tables/score_writer.h"
#include "core/data/arrow/parquet_module.h"

namespace rectool {

// Writes scores as Parquet. A kept column is text, unless it was read from a Parquet column of whole numbers.
class ScoreParquet final : public ScoreWriter {
 public:
  // The first `kept` of the columns are copied from the data.
  ScoreParquet(const std::string& file, const Names& columns, size_t kept)
      : kept_(columns.begin(), columns.begin() + static_cast<ptrdiff_t>(kept)),
        encoder_(parquet_module(file).make_encoder(columns)) {}

  std::string add(const Batch& batch, const std::vector<Scores>& scores) override;
  std::string finish(Log& /*log*/) override { return encoder_->finish(); }

 private:
  ParquetEncoder::Column kept_column(const Batch& batch, size_t column) const;

  Names kept_;
  std::vector<bool> is_whole_;  // by kept column, as the first file has it
  std::unique_ptr<ParquetEncoder> encoder_;
};

}  // namespace rectool
