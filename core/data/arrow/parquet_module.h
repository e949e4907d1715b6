#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

struct ArrowSchema;
struct ArrowArrayStream;

namespace rectool {

// Apache Arrow is large, so it is linked only into a module that is opened when a Parquet file is met. This file is all
// that the module and the executable know of each other. The module throws std::exception, with Arrow's own message.

class ParquetFile {
 public:
  struct RowGroup {
    int64_t rows = 0;
    int64_t bytes = 0;  // before compression
  };

  virtual ~ParquetFile() = default;
  virtual void export_schema(ArrowSchema* out) = 0;
  virtual std::vector<RowGroup> row_groups() = 0;
  // Reads those of the schema's top-level fields, a page at a time. The stream must not outlive the file.
  virtual void read(int row_group, const std::vector<int>& fields, int64_t rows_per_batch, ArrowArrayStream* out) = 0;
};

// Turns columns into the bytes of a file, and leaves writing them to the caller.
class ParquetEncoder {
 public:
  template <class T>
  using Values = std::vector<std::optional<T>>;
  using Column = std::variant<Values<std::string>, Values<int64_t>, Values<float>>;

  virtual ~ParquetEncoder() = default;
  // Each returns the next bytes of the file. Every call must give columns of the same types.
  virtual std::string add(const std::vector<Column>& columns) = 0;
  virtual std::string finish() = 0;
};

class ParquetModule {
 public:
  virtual ~ParquetModule() = default;
  // It reads through a descriptor of its own.
  virtual std::unique_ptr<ParquetFile> open(int descriptor) const = 0;
  virtual std::unique_ptr<ParquetEncoder> make_encoder(const std::vector<std::string>& names) const = 0;
  // It takes the stream over.
  virtual void write(ArrowArrayStream* table, const std::string& path) const = 0;
};

// Opens the module on the first call. If that fails, the error starts with `needed_by`.
const ParquetModule& parquet_module(const std::string& needed_by);

}  // namespace rectool

// This is the module's one entry. Its number rises whenever the classes above change.
extern "C" const rectool::ParquetModule* rectool_parquet_module_2();
