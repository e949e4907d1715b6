#include "core/data/arrow/parquet_reader.h"

#include "core/base/error.h"
#include "core/data/reading/added_columns.h"

namespace rectool {
namespace {

// A batch is converted by one job, so it should fit in the processor's cache, and yet be worth the job.
constexpr int64_t kBatchBytes = int64_t{1} << 20;
constexpr int64_t kMaxBatchRows = 2048;

// Dictionaries make the stored bytes of a row fewer than those that it has in memory.
int64_t bytes_per_row(const ParquetFile::RowGroup& group, size_t columns) {
  return std::max({group.bytes / std::max<int64_t>(group.rows, 1), static_cast<int64_t>(8 * columns), int64_t{1}});
}

}  // namespace

bool is_parquet(const DataFile& file, Format format) {
  if (is_standard_input(file.path())) return false;
  std::string start(std::min<uint64_t>(file.identity().bytes, 5), '\0');
  file.open().read_at(0, std::span(start));
  // A header may start with those letters, but not with a control character after them.
  const bool has_mark = start.starts_with("PAR") && start.size() == 5 && start.back() < ' ' &&
                        !is_blank(start.back()) && start.back() != '\n';
  return has_mark || format == Format::kParquet || lower_case(file.path().extension().native()) == ".parquet";
}

template <class Call>
auto ParquetReader::through_arrow(const Call& call) const {
  try {
    return call();
  } catch (const Error&) {
    throw;
  } catch (const std::exception& error) {
    data_.require_unchanged(file_);
    const std::string_view reason = error.what();
    throw DataError("{}: cannot read it as Parquet: {}\n  it may be cut off, damaged or encrypted; write it again",
                    shown(data_), printable(reason.substr(0, reason.find('\n'))));
  }
}

ParquetReader::ParquetReader(const DataFile& file, ReadOptions& options)
    : data_(file), file_(file.open()), options_(options) {
  Released<ArrowSchema> schema;
  through_arrow([&] {
    parquet_ = parquet_module(shown(file)).open(file_.descriptor());
    parquet_->export_schema(&schema);
    groups_ = parquet_->row_groups();
  });
  for (const ParquetFile::RowGroup& group : groups_) rows_before_.push_back(rows_before_.back() + group.rows);
  choose_columns(list_arrow_columns(schema), options);
}

void ParquetReader::choose_columns(const std::vector<ArrowColumn>& columns, ReadOptions& options) {
  ArrowLayout layout = choose_arrow_columns(columns, options, shown(data_));
  std::map<std::string, std::string> unreadable;
  for (size_t i = 0; i < columns.size(); ++i) {
    if (!columns[i].unsupported.empty()) unreadable[layout.names[i]] = columns[i].unsupported;
  }
  // Only the chosen fields are read, so their places change.
  for (ArrowColumn& column : layout.columns) {
    if (fields_.empty() || fields_.back() != column.path.front()) fields_.push_back(column.path.front());
    column.path.front() = static_cast<int>(fields_.size() - 1);
  }
  layout_ = std::make_shared<const ArrowLayout>(std::move(layout));
  source_ = make_source(nullptr);
  source_->unreadable = std::move(unreadable);
}

std::shared_ptr<Source> ParquetReader::make_source(const std::shared_ptr<const ArrowRows>& rows) const {
  return std::make_shared<Source>(
      Source{.name = source_ ? source_->name : shown(data_),
             .format = Format::kParquet,
             .description = "parquet",
             .header_line = 0,
             .parser = with_added_columns(make_arrow_parser(layout_, rows), data_.path(), options_),
             .columns = rows});
}

std::shared_ptr<const ArrowRows> ParquetReader::read_batch() {
  for (; group_ < groups_.size(); ++group_) {
    if (!stream_) {
      const int64_t rows =
          std::clamp<int64_t>(kBatchBytes / bytes_per_row(groups_[group_], layout_->columns.size()), 1, kMaxBatchRows);
      parquet_->read(static_cast<int>(group_), fields_, rows, &stream_.emplace());
    }
    auto rows = std::make_shared<ArrowRows>(layout_, rows_read_ + 1);
    if (stream_->get_next(&*stream_, rows->array()) != 0) throw std::runtime_error(stream_->get_last_error(&*stream_));
    if (rows->array()->release != nullptr) return rows;
    stream_.reset();
    if (rows_read_ != rows_before_[group_ + 1])
      throw std::runtime_error("a row group does not have the rows that the footer says");
  }
  return nullptr;
}

std::shared_ptr<Block> ParquetReader::next() {
  std::shared_ptr<const ArrowRows> rows;
  do {
    rows = through_arrow([&] { return read_batch(); });
    data_.require_unchanged(file_);
    if (!rows) return nullptr;
  } while (rows->size() == 0);

  auto block =
      std::make_shared<Block>(Block{.source = source_, .own_source = make_source(rows), .first_record = rows_read_});
  block->records.reserve(rows->size());
  for (size_t row = 0; row < rows->size(); ++row)
    block->records.push_back({.source = block->own_source.get(), .line = rows->first_number() + row});
  rows_read_ += rows->size();
  block->text_bytes = rows->size() * bytes_per_row(groups_[group_], layout_->columns.size());
  const double share = static_cast<double>(rows_read_) / static_cast<double>(std::max(rows_before_.back(), rows_read_));
  block->file_offset = static_cast<uint64_t>(share * static_cast<double>(data_.identity().bytes));
  return block;
}

// Only a row group can be started without reading what comes before.
bool ParquetReader::jump_to(double share) {
  const size_t group = std::min(static_cast<size_t>(share * static_cast<double>(groups_.size())), groups_.size() - 1);
  if (groups_.empty() || group <= group_) return false;
  stream_.reset();
  group_ = group;
  rows_read_ = rows_before_[group];
  return true;
}

}  // namespace rectool
