// This is the only file that uses Apache Arrow's library. It is built as a module of its own.

#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/c/bridge.h>
#include <arrow/io/file.h>
#include <arrow/record_batch.h>
#include <fcntl.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/arrow/writer.h>

#include "core/data/arrow/parquet_module.h"

namespace rectool {
namespace {

void check(const arrow::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

template <class T>
T checked(arrow::Result<T> result) {
  check(result.status());
  return std::move(result).ValueUnsafe();
}

void add_leaves(const parquet::arrow::SchemaField& field, std::vector<int>& leaves) {
  if (field.is_leaf()) leaves.push_back(field.column_index);
  for (const parquet::arrow::SchemaField& child : field.children) add_leaves(child, leaves);
}

class OpenFile final : public ParquetFile {
 public:
  explicit OpenFile(int descriptor) {
    // Without a buffered stream, or with pre-buffering, Arrow holds a whole row group in memory.
    parquet::ReaderProperties file_options;
    file_options.enable_buffered_stream();
    file_options.set_page_checksum_verification(true);
    parquet::ArrowReaderProperties options;
    options.set_pre_buffer(false);
    options.set_use_threads(false);
    options.set_arrow_extensions_enabled(true);
    // Spark's old timestamps may lie outside the years that nanoseconds can hold.
    options.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);

    parquet::arrow::FileReaderBuilder builder;
    check(builder.Open(checked(arrow::io::ReadableFile::Open(fcntl(descriptor, F_DUPFD_CLOEXEC, 0))), file_options));
    reader_ = checked(builder.properties(options)->Build());
  }

  void export_schema(ArrowSchema* out) override {
    std::shared_ptr<arrow::Schema> schema;
    check(reader_->GetSchema(&schema));
    check(arrow::ExportSchema(*schema, out));
  }

  std::vector<RowGroup> row_groups() override {
    const std::shared_ptr<parquet::FileMetaData> metadata = reader_->parquet_reader()->metadata();
    std::vector<RowGroup> groups;
    for (int number = 0; number < metadata->num_row_groups(); ++number) {
      const std::unique_ptr<parquet::RowGroupMetaData> group = metadata->RowGroup(number);
      groups.push_back({group->num_rows(), group->total_byte_size()});
    }
    return groups;
  }

  void read(int row_group, const std::vector<int>& fields, int64_t rows_per_batch, ArrowArrayStream* out) override {
    std::vector<int> leaves;
    for (const int field : fields) add_leaves(reader_->manifest().schema_fields.at(field), leaves);
    reader_->set_batch_size(rows_per_batch);
    check(arrow::ExportRecordBatchReader(checked(reader_->GetRecordBatchReader({row_group}, leaves)), out));
  }

 private:
  std::unique_ptr<parquet::arrow::FileReader> reader_;
};

class CollectedBytes final : public arrow::io::OutputStream {
 public:
  std::string take() { return std::exchange(bytes_, {}); }

  arrow::Status Write(const void* data, int64_t size) override {
    bytes_.append(static_cast<const char*>(data), size);
    written_ += size;
    return arrow::Status::OK();
  }
  arrow::Result<int64_t> Tell() const override { return written_; }
  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }

 private:
  std::string bytes_;
  int64_t written_ = 0;
};

template <class T>
std::shared_ptr<arrow::Array> to_array(const ParquetEncoder::Values<T>& values) {
  typename arrow::CTypeTraits<T>::BuilderType builder;
  for (const std::optional<T>& value : values) check(value ? builder.Append(*value) : builder.AppendNull());
  return checked(builder.Finish());
}

class Encoder final : public ParquetEncoder {
 public:
  explicit Encoder(std::vector<std::string> names) : names_(std::move(names)) {}

  std::string add(const std::vector<Column>& columns) override {
    arrow::ArrayVector arrays;
    arrow::FieldVector fields;
    for (const Column& column : columns) {
      arrays.push_back(std::visit([](const auto& values) { return to_array(values); }, column));
      fields.push_back(arrow::field(names_.at(fields.size()), arrays.back()->type()));
    }
    const auto batch = arrow::RecordBatch::Make(arrow::schema(fields), arrays.front()->length(), arrays);
    if (!writer_) start(*batch->schema());
    check(writer_->WriteRecordBatch(*batch));
    return bytes_->take();
  }

  std::string finish() override {
    if (writer_) check(writer_->Close());
    return bytes_->take();
  }

 private:
  // A row group is held in memory until it is full.
  void start(const arrow::Schema& schema) {
    constexpr int64_t kValuesPerGroup = int64_t{1} << 22;
    const auto options = parquet::WriterProperties::Builder()
                             .compression(parquet::Compression::SNAPPY)
                             ->max_row_group_length(kValuesPerGroup / schema.num_fields() + 1)
                             ->build();
    writer_ = checked(parquet::arrow::FileWriter::Open(schema, arrow::default_memory_pool(), bytes_, options));
  }

  std::vector<std::string> names_;
  std::shared_ptr<CollectedBytes> bytes_ = std::make_shared<CollectedBytes>();
  std::unique_ptr<parquet::arrow::FileWriter> writer_;
};

class Module final : public ParquetModule {
 public:
  std::unique_ptr<ParquetFile> open(int descriptor) const override { return std::make_unique<OpenFile>(descriptor); }
  std::unique_ptr<ParquetEncoder> make_encoder(const std::vector<std::string>& names) const override {
    return std::make_unique<Encoder>(names);
  }
  void write(ArrowArrayStream* table, const std::string& path) const override {
    const auto batches = checked(arrow::ImportRecordBatchReader(table));
    const auto file = checked(arrow::io::FileOutputStream::Open(path));
    // A sample of the rows can start only at a row group.
    constexpr int64_t kGroupRows = 65'536;
    const auto options = parquet::WriterProperties::Builder().max_row_group_length(kGroupRows)->build();
    const auto writer =
        checked(parquet::arrow::FileWriter::Open(*batches->schema(), arrow::default_memory_pool(), file, options));
    for (const auto& batch : *batches) check(writer->WriteRecordBatch(*checked(batch)));
    check(writer->Close());
    check(file->Close());
  }
};

}  // namespace
}  // namespace rectool

const rectool::ParquetModule* rectool_parquet_module_2() {
  static const rectool::Module module;
  return &module;
}
