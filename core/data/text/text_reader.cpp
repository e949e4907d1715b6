#include "core/data/text/text_reader.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/data/files/encoding.h"
#include "core/data/reading/added_columns.h"
#include "core/data/text/delimited_parser.h"
#include "core/data/text/dialect.h"
#include "core/data/text/json_parser.h"
#include "core/data/text/token_parsers.h"

namespace rectool {
namespace {

constexpr size_t kBlockBytes = size_t{256} << 10;
constexpr size_t kBlockBytesAfterJump = size_t{32} << 10;

}  // namespace

TextReader::TextReader(const DataFile& file, ReadOptions& options, const std::stop_token& stop)
    : file_(file),
      options_(options),
      bytes_(options.pipe ? open_piped(file, *options.pipe, stop) : open_bytes(file, stop)),
      source_(std::make_shared<Source>(Source{.name = shown(file)})) {
  if (options.encoding) bytes_ = decoded(std::move(bytes_), *options.encoding, source_->name);
  read_more(unfinished_);
  refuse_unreadable(source_->name, unfinished_);
  if (unfinished_.starts_with(kByteOrderMark)) unfinished_.erase(0, kByteOrderMark.size());
  returns_end_lines_ =
      trim(unfinished_).find('\r') != std::string_view::npos && unfinished_.find('\n') == std::string::npos;
  if (returns_end_lines_) std::ranges::replace(unfinished_, '\r', '\n');
  skip_lines();

  const auto detect = [&] {
    if (options_.format == Format::kParquet)
      throw DataError("{}: Parquet must be a plain file, since it is read from its end", source_->name);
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

std::shared_ptr<Block> TextReader::next() {
  while (!at_end_) {
    auto block =
        std::make_shared<Block>(Block{.text = std::move(unfinished_), .source = source_, .first_record = records_});
    at_end_ = !read_more(block->text);
    cut_records(*block);
    records_ += block->records.size();
    block->text_bytes = block->text.size();
    block->file_offset = bytes_->file_offset();
    if (!block->records.empty()) return block;
  }
  return nullptr;
}

bool TextReader::jump_to(double share) {
  const uint64_t size = file_.identity().bytes;
  const uint64_t last_start = size - std::min<uint64_t>(size, kBlockBytesAfterJump);
  if (!source_->parser || !bytes_->seek(static_cast<uint64_t>(share * static_cast<double>(last_start)))) return false;
  has_jumped_ = true;
  at_end_ = false;
  unfinished_.clear();
  read_more(unfinished_);
  unfinished_.erase(0, unfinished_.find('\n'));
  return true;
}

void TextReader::read_only(uint64_t first, uint64_t end, uint64_t line) {
  bytes_->seek(first);
  unfinished_.clear();
  at_end_ = false;
  end_ = end;
  line_ = line;
}

void TextReader::skip_line() {
  while (unfinished_.find('\n') == std::string::npos && unfinished_.size() <= kMaxRecordBytes &&
         read_more(unfinished_)) {
  }
  unfinished_.erase(0, std::min(unfinished_.find('\n'), unfinished_.size() - 1) + 1);
}

void TextReader::drop_start(size_t bytes) {
  line_ += std::ranges::count(std::string_view(unfinished_).substr(0, bytes), '\n');
  unfinished_.erase(0, bytes);
}

void TextReader::skip_lines() {
  for (bool more = true; line_ <= options_.skip_lines && !unfinished_.empty();) {
    drop_start(std::min(unfinished_.find('\n'), unfinished_.size() - 1) + 1);
    if (more && unfinished_.size() < kBlockBytes / 2) more = read_more(unfinished_);
  }
}

bool TextReader::read_more(std::string& text) {
  // Doubling keeps the search for the end of a very long record linear.
  const size_t before = text.size();
  const size_t wanted = std::max(has_jumped_ ? kBlockBytesAfterJump : kBlockBytes, before);
  const size_t allowed = std::min<uint64_t>(wanted, end_ - bytes_->file_offset());
  text.resize(before + allowed);
  const size_t count = bytes_->read(std::span(text).subspan(before));
  text.resize(before + count);

  if (returns_end_lines_) std::ranges::replace(std::span(text).subspan(before), '\r', '\n');
  if (count < allowed) text.shrink_to_fit();  // a window may hold thousands of small files
  return count == wanted;
}

void TextReader::cut_records(Block& block) {
  std::string_view rest = block.text;
  while (!rest.empty()) {
    const size_t end = dialect_ ? find_record_end(rest, *dialect_, at_end_) : rest.find('\n');
    const std::string_view line = rest.substr(0, end);
    // Files that were joined with `cat` repeat their mark and their header.
    const std::string_view text = line.substr(line.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
    if (text.size() > kMaxRecordBytes) {
      throw DataError(
          "{}:{}: the row is longer than the limit of {}\n  look for missing line breaks, or for a quote that is never "
          "closed; if quotes are plain text, set data.quote to none",
          source_->name, line_, format_bytes(kMaxRecordBytes));
    }
    if (end == std::string_view::npos && !at_end_) break;
    const bool may_span_lines = dialect_ && text.find(dialect_->quote) != std::string_view::npos;
    const uint64_t last_line = line_ + (may_span_lines ? std::ranges::count(text, '\n') : 0);
    if (last_line > line_) require_one_row(text, last_line);
    if (is_row(text)) block.records.push_back({text, source_.get(), has_jumped_ ? 0 : line_});
    line_ = last_line + 1;
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
  }
  unfinished_ = rest;
}

void TextReader::require_one_row(std::string_view text, uint64_t last_line) const {
  if (options_.quote || !looks_like_several_rows(text, *dialect_, columns_)) return;
  throw DataError(
      "{}:{}: a quote opens here and closes in line {}, but the lines between look like rows\n  if quotes are plain "
      "text in this file, set data.quote to none; if this is one field, set data.quote to '\"'",
      source_->name, line_, last_line);
}

bool TextReader::is_row(std::string_view text) {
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

bool TextReader::is_blank_row(std::string_view text) const {
  const std::string_view delimiter = dialect_ ? std::string_view(dialect_->delimiter) : "\t";
  const auto is_delimiter = [&](char c) { return std::ranges::count(delimiter, c) > 0; };
  if (!std::ranges::all_of(text, [&](char c) { return is_blank(c) || is_delimiter(c); })) return false;
  const size_t cells = std::ranges::count_if(text, is_delimiter) / delimiter.size() + 1;
  return !options_.keeps_empty_rows || columns_ <= 1 || cells != columns_;
}

// A file may have a header although the job's other files have none.
static bool names_only(std::string_view record, const Dialect& dialect, const Names& columns) {
  Fields cells;
  split_cells(record, dialect, cells);
  return !cells.items.empty() && std::ranges::all_of(cells.items, [&](const Field& cell) {
    return !parse_number(cell.text) && std::ranges::count(columns, lower_case(cell.text), lower_case) > 0;
  });
}

// Makes the file's parser from its first record, and says whether that record was a header.
bool TextReader::take_header(std::string_view record) {
  source_->header_line = line_;
  if (!dialect_) {
    const Format format = source_->format;
    set_parser(format == Format::kCriteo      ? DelimitedParser::for_criteo(record)
               : format == Format::kJsonLines ? make_json_parser()
                                              : make_token_parser(format, options_.columns));
    return false;
  }
  Names columns = options_.columns;
  const bool has_header = columns.empty() || names_only(record, *dialect_, columns);
  if (has_header) {
    header_ = trim(record);
    columns = read_header(record, *dialect_, source_->place(line_));
    drop_types(columns, options_.expected.all);
    options_.expected.adopt(columns);
  }
  later_headers_.emplace(columns, *dialect_);
  set_parser(std::make_unique<DelimitedParser>(*dialect_, std::move(columns), options_.expected));
  return has_header;
}

void TextReader::set_parser(std::unique_ptr<const Parser> parser) {
  if (const Names* columns = parser->columns()) columns_ = columns->size();
  source_->parser = with_added_columns(std::move(parser), file_.path(), options_);
}

}  // namespace rectool
