#include "core/data/reading/record_reader.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/data/text/delimited_parser.h"
#include "core/data/text/token_parsers.h"

namespace rectool {
namespace {

constexpr size_t kBlockBytes = size_t{256} << 10;

}  // namespace

RecordReader::RecordReader(DataFiles files, ReadOptions options, std::stop_token stop)
    : files_(std::move(files)), options_(std::move(options)), stop_(std::move(stop)) {
  if (is_piped_in(files_)) return;
  for (const DataFile& file : files_) total_bytes_ += file.identity().bytes;
}

// One block may take three times the longest record.
bool RecordReader::can_look_further() const {
  return !is_piped_in(files_) || bytes_read_ + 4 * kMaxRecordBytes < kReplayedBytes;
}

std::shared_ptr<const Block> RecordReader::next() {
  while (file_ < files_.size()) {
    if (!bytes_) open_file();
    auto block = std::make_shared<Block>(
        Block{.text = std::move(unfinished_), .source = source_, .file = file_, .first_record = records_});
    const bool at_end = !read_more(block->text);
    cut_records(*block, at_end);
    records_ += block->records.size();
    block->text_bytes = block->text.size();
    block->file_offset = bytes_->file_offset();
    block->progress = share_of(finished_bytes_ + block->file_offset);
    if (at_end) close_file(block->file_offset);
    if (!block->records.empty()) return block;
  }
  return nullptr;
}

void RecordReader::skip_rest_of(size_t file) {
  if (file == file_) close_file(files_[file].identity().bytes);
}

void RecordReader::close_file(uint64_t bytes) {
  finished_bytes_ += bytes;
  bytes_.reset();
  ++file_;
}

void RecordReader::open_file() {
  const DataFile& file = files_[file_];
  bytes_ = options_.pipe ? open_piped(file, *options_.pipe, stop_) : open_bytes(file, stop_);
  source_ = std::make_shared<Source>(Source{.name = shown(file)});
  line_ = 1;
  records_ = 0;
  header_.clear();
  later_headers_.reset();
  unfinished_.clear();
  returns_end_lines_ = false;
  read_more(unfinished_);
  refuse_unreadable(source_->name, unfinished_);
  if (unfinished_.starts_with(kByteOrderMark)) unfinished_.erase(0, kByteOrderMark.size());
  returns_end_lines_ =
      trim(unfinished_).find('\r') != std::string_view::npos && unfinished_.find('\n') == std::string::npos;
  if (returns_end_lines_) std::ranges::replace(unfinished_, '\r', '\n');
  skip_lines();

  const auto detect = [&] {
    FileFormat found{detect_format(file.path(), unfinished_, options_)};
    if (found.format == Format::kCsv || found.format == Format::kTsv)
      found.dialect = detect_dialect(unfinished_, found.format, options_, source_->name, line_);
    return found;
  };
  const FileFormat found = options_.detected ? options_.detected->find_or(file.path(), detect) : detect();
  source_->format = found.format;
  source_->description = describe(found);
  dialect_ = found.dialect;
  if (dialect_) drop_start(dialect_->title_bytes);
}

void RecordReader::drop_start(size_t bytes) {
  line_ += std::ranges::count(std::string_view(unfinished_).substr(0, bytes), '\n');
  unfinished_.erase(0, bytes);
}

void RecordReader::skip_lines() {
  for (bool more = true; line_ <= options_.skip_lines && !unfinished_.empty();) {
    drop_start(std::min(unfinished_.find('\n'), unfinished_.size() - 1) + 1);
    if (more && unfinished_.size() < kBlockBytes / 2) more = read_more(unfinished_);
  }
}

bool RecordReader::read_more(std::string& text) {
  // Doubling keeps the search for the end of a very long record linear.
  const size_t before = text.size();
  const size_t wanted = std::max(kBlockBytes, before);
  text.resize(before + wanted);
  const size_t count = bytes_->read(std::span(text).subspan(before));
  text.resize(before + count);
  bytes_read_ += count;
  if (returns_end_lines_) std::ranges::replace(std::span(text).subspan(before), '\r', '\n');
  if (count < wanted) text.shrink_to_fit();  // a window may hold thousands of small files
  return count == wanted;
}

void RecordReader::cut_records(Block& block, bool at_end) {
  const std::optional<char> delimiter = dialect_ ? std::optional(dialect_->delimiter) : std::nullopt;
  std::string_view rest = block.text;
  while (!rest.empty()) {
    const size_t end = delimiter ? find_record_end(rest, *delimiter, at_end) : rest.find('\n');
    const std::string_view line = rest.substr(0, end);
    // Files that were joined with `cat` repeat their mark and their header.
    const std::string_view text = line.substr(line.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
    if (text.size() > kMaxRecordBytes) {
      throw DataError(
          "{}:{}: the row is longer than the limit of {}\n  look for a quote that is never closed, or for missing line "
          "breaks",
          source_->name, line_, format_bytes(kMaxRecordBytes));
    }
    if (end == std::string_view::npos && !at_end) break;
    if (is_row(text)) block.records.push_back({text, source_.get(), line_});
    const bool may_span_lines = delimiter && text.find('"') != std::string_view::npos;
    line_ += 1 + (may_span_lines ? std::ranges::count(text, '\n') : 0);
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
  }
  unfinished_ = rest;
}

bool RecordReader::is_row(std::string_view text) {
  const bool has_comments = source_->format == Format::kLibsvm || source_->format == Format::kLibffm;
  if (is_blank_row(text) || (has_comments && trim(text).starts_with('#'))) return false;
  if (!source_->parser) return !take_header(text);
  if (!header_.empty() && trim(text) == header_) return false;
  const HeaderDetector::Finding finding = later_headers_ ? later_headers_->judge(text) : HeaderDetector::Finding::kRow;
  if (finding == HeaderDetector::Finding::kOtherHeader) {
    throw DataError(
        "{}:{}: a second header, whose columns are not those of the lines above: {}\n  give the files separately, "
        "and do not join them: each may have its own order",
        source_->name, line_, quote(text));
  }
  return finding == HeaderDetector::Finding::kRow;
}

bool RecordReader::is_blank_row(std::string_view text) const {
  const char delimiter = dialect_ ? dialect_->delimiter : '\t';
  if (!std::ranges::all_of(text, [&](char c) { return is_blank(c) || c == delimiter; })) return false;
  const Names* columns = options_.keeps_empty_rows && source_->parser ? source_->parser->columns() : nullptr;
  return columns == nullptr || columns->size() == 1 || std::ranges::count(text, delimiter) + 1 != std::ssize(*columns);
}

// A file may have a header although the job's other files have none.
static bool names_only(std::string_view record, char delimiter, const Names& columns) {
  Fields cells;
  split_cells(record, delimiter, cells);
  return !cells.items.empty() && std::ranges::all_of(cells.items, [&](const Field& cell) {
    return !parse_number(cell.text) && std::ranges::count(columns, lower_case(cell.text), lower_case) > 0;
  });
}

// Makes the file's parser from its first record, and says whether that record was a header.
bool RecordReader::take_header(std::string_view record) {
  source_->header_line = line_;
  if (!dialect_) {
    source_->parser = source_->format == Format::kCriteo ? DelimitedParser::for_criteo(record)
                                                         : make_token_parser(source_->format, options_.columns);
    return false;
  }
  Names columns = options_.columns;
  const bool has_header = columns.empty() || names_only(record, dialect_->delimiter, columns);
  if (has_header) {
    header_ = trim(record);
    columns = read_header(record, dialect_->delimiter, fmt::format("{}:{}", source_->name, line_));
    match_letter_case(columns, options_.expected.all);
    // Later files may spell these otherwise, while the schema is still being inferred from them.
    if (file_ == 0) options_.expected.all.insert(options_.expected.all.end(), columns.begin(), columns.end());
  }
  later_headers_.emplace(columns, dialect_->delimiter);
  source_->parser = std::make_unique<DelimitedParser>(dialect_->delimiter, std::move(columns), dialect_->decimal_comma,
                                                      options_.expected);
  return has_header;
}

}  // namespace rectool
