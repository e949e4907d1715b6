#include "core/data/record_reader.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/data/delimited_parser.h"
#include "core/data/slot_parser.h"

namespace rectool {
namespace {

constexpr size_t kBlockBytes = size_t{256} << 10;

void refuse_lone_returns(const std::string& name, std::string_view start) {
  if (trim(start).find('\r') != std::string_view::npos && trim(start).find('\n') == std::string_view::npos) {
    throw DataError("{}:1: the lines end with a carriage return alone\n  save the file with LF or CRLF line ends",
                    name);
  }
}

}  // namespace

RecordReader::RecordReader(std::vector<Path> files, TextOptions options) : files_(std::move(files)), options_(options) {
  for (const Path& file : files_) total_bytes_ += std::filesystem::file_size(file);
}

std::shared_ptr<const Block> RecordReader::next() {
  while (file_ < files_.size()) {
    if (!bytes_) open_file();
    auto block = std::make_shared<Block>(
        Block{.text = std::move(unfinished_), .source = source_, .file = file_, .first_record = records_});
    const bool at_end = !read_more(block->text);
    cut_records(*block, at_end);
    records_ += block->records.size();
    const uint64_t done = finished_bytes_ + bytes_->file_offset();
    block->progress = static_cast<double>(done) / static_cast<double>(std::max<uint64_t>(total_bytes_, 1));
    if (at_end) {
      finished_bytes_ = done;
      bytes_.reset();
      ++file_;
    }
    if (!block->records.empty()) return block;
  }
  return nullptr;
}

void RecordReader::open_file() {
  const Path& path = files_[file_];
  bytes_ = open_bytes(path);
  source_ = std::make_shared<Source>(Source{.name = shown(path)});
  line_ = 1;
  records_ = 0;
  header_.clear();
  unfinished_.clear();
  read_more(unfinished_);
  refuse_unreadable(source_->name, unfinished_);
  refuse_lone_returns(source_->name, unfinished_);
  if (unfinished_.starts_with(kByteOrderMark)) unfinished_.erase(0, kByteOrderMark.size());

  source_->format = detect_format(path, unfinished_, options_);
  delimiter_.reset();
  if (source_->format == Format::kCsv) delimiter_ = options_.delimiter.value_or(',');
  if (source_->format == Format::kTsv) delimiter_ = '\t';
}

bool RecordReader::read_more(std::string& text) {
  // Doubling keeps the search for the end of a very long record linear.
  const size_t before = text.size();
  const size_t wanted = std::max(kBlockBytes, before);
  text.resize(before + wanted);
  const size_t count = bytes_->read(std::span(text).subspan(before));
  text.resize(before + count);
  if (count < wanted) text.shrink_to_fit();  // a window may hold thousands of small files
  return count == wanted;
}

void RecordReader::cut_records(Block& block, bool at_end) {
  std::string_view rest = block.text;
  while (!rest.empty()) {
    const size_t end = delimiter_ ? find_record_end(rest, *delimiter_, at_end) : rest.find('\n');
    const std::string_view text = rest.substr(0, end);
    if (text.size() > kMaxRecordBytes) {
      throw DataError("{}:{}: the row is longer than the limit of {}\n  look for a quote that is never closed",
                      source_->name, line_, format_bytes(kMaxRecordBytes));
    }
    if (end == std::string_view::npos && !at_end) break;
    const bool blank = std::ranges::all_of(text, [&](char c) { return is_blank(c) || c == delimiter_; });
    // Files that were joined with `cat` repeat their header.
    if (!blank && text != header_ && (source_->parser || !take_header(text)))
      block.records.push_back({text, source_.get(), line_});
    const bool may_span_lines = delimiter_ && text.find('"') != std::string_view::npos;
    line_ += 1 + (may_span_lines ? std::ranges::count(text, '\n') : 0);
    rest.remove_prefix(std::min(text.size() + 1, rest.size()));
  }
  unfinished_ = rest;
}

// Makes the file's parser from its first record, and says whether that record was a header.
bool RecordReader::take_header(std::string_view record) {
  source_->header_line = line_;
  if (delimiter_) {
    header_ = record;
    source_->parser = DelimitedParser::from_header(*delimiter_, record, fmt::format("{}:{}", source_->name, line_));
  } else if (source_->format == Format::kCriteo) {
    source_->parser = DelimitedParser::for_criteo(record);
  } else {
    source_->parser = std::make_unique<SlotParser>();
  }
  return delimiter_.has_value();
}

}  // namespace rectool
