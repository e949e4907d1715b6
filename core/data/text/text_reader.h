#pragma once

#include "core/data/reading/file_reader.h"
#include "core/data/text/header_detector.h"

namespace rectool {

inline constexpr size_t kMaxRecordBytes = size_t{16} << 20;

// Finds the records in a file of text. Blank lines, titles, headers and comments are not records.
class TextReader final : public FileReader {
 public:
  // `options` must outlive the reader.
  TextReader(const DataFile& file, ReadOptions& options, const std::stop_token& stop);

  std::shared_ptr<Block> next() override;
  bool jump_to(double share) override;

  // Only a plain file can, since the others are decoded from their start.
  bool can_seek() const { return bytes_->seek(bytes_->file_offset()); }
  // Goes on with the bytes from `first` to `end` alone, the first of which is in that line. The reader must be able to
  // seek, and `next` must have given a block.
  void read_only(uint64_t first, uint64_t end, uint64_t line);
  // Drops the rest of the line that the reader is in.
  void skip_line();

 private:
  void skip_lines();
  void drop_start(size_t bytes);
  bool read_more(std::string& text);
  void cut_records(Block& block);
  void require_one_row(std::string_view text, uint64_t last_line) const;
  bool is_row(std::string_view text);
  bool is_blank_row(std::string_view text) const;
  bool take_header(std::string_view record);
  void set_parser(std::unique_ptr<const Parser> parser);

  DataFile file_;
  ReadOptions& options_;
  std::unique_ptr<ByteSource> bytes_;
  std::shared_ptr<Source> source_;
  std::optional<Dialect> dialect_;  // of a format with quotes
  size_t columns_ = 0;              // that each record has; 0 if each names its own
  bool returns_end_lines_ = false;  // as on old Macs
  bool has_jumped_ = false;
  bool at_end_ = false;
  std::string header_;
  std::optional<HeaderDetector> later_headers_;
  std::string unfinished_;     // the start of a record whose end has not been read
  uint64_t end_ = UINT64_MAX;  // of the bytes to be read
  uint64_t line_ = 1;
  uint64_t records_ = 0;
};

}  // namespace rectool
