#pragma once

#include "cli/job/retrieval/recommend.h"
#include "cli/output/tables/table_lines.h"
#include "core/data/arrow/parquet_module.h"

namespace rectool {

// Makes the bytes that `recommend` writes: a row for each item of each list.
class ListWriter {
 public:
  // The `kept` columns are of the items' descriptions. The maker must outlive the writer.
  ListWriter(const ListMaker& maker, const std::string& owner_column, const std::string& item_column, const Names& kept,
             const std::optional<std::string>& output);

  std::string add(std::span<const ItemList> lists) { return parquet_ ? as_parquet(lists) : as_lines(lists); }
  std::string finish(Log& log);

 private:
  std::string as_lines(std::span<const ItemList> lists);
  std::string as_parquet(std::span<const ItemList> lists);

  const Entities& owners_;
  const Entities& items_;
  Names kept_;
  std::optional<TableLines> lines_;
  std::unique_ptr<ParquetEncoder> parquet_;
  // In Parquet, ids that are all whole numbers are written as such.
  bool has_numbered_owners_ = false;
  bool has_numbered_items_ = false;
};

}  // namespace rectool
