#pragma once

#include <memory>
#include <vector>

#include "core/data/record.h"
#include "core/data/text/dialect.h"
#include "core/data/text/header_detector.h"

namespace rectool {

inline constexpr size_t kMaxRecordBytes = size_t{16} << 20;

// Finds the records in a list of files, without parsing them. Blank lines, titles, headers and comments are not
// records.
class RecordReader {
 public:
  // A request to `stop` ends a wait for bytes, with an exception.
  RecordReader(DataFiles files, ReadOptions options, std::stop_token stop = {});

  // Returns null at the end.
  std::shared_ptr<const Block> next();

  // Unless it has moved on from that file already.
  void skip_rest_of(size_t file);
  // Gives the share of all the files that so many bytes are.
  double share_of(uint64_t bytes) const {
    return static_cast<double>(bytes) / static_cast<double>(std::max<uint64_t>(total_bytes_, 1));
  }

  // For a look at the first rows: whether all that `next` reads can still be read again.
  bool can_look_further() const;

 private:
  void open_file();
  void close_file(uint64_t bytes);
  void skip_lines();
  void drop_start(size_t bytes);
  bool read_more(std::string& text);
  void cut_records(Block& block, bool at_end);
  bool is_row(std::string_view text);
  bool is_blank_row(std::string_view text) const;
  bool take_header(std::string_view record);

  DataFiles files_;
  ReadOptions options_;
  std::stop_token stop_;
  uint64_t total_bytes_ = 0;
  uint64_t finished_bytes_ = 0;

  size_t file_ = 0;
  std::unique_ptr<ByteSource> bytes_;
  std::shared_ptr<Source> source_;
  std::optional<Dialect> dialect_;  // of a format with quotes
  bool returns_end_lines_ = false;  // as on old Macs
  uint64_t bytes_read_ = 0;
  std::string header_;
  std::optional<HeaderDetector> later_headers_;
  std::string unfinished_;  // the start of a record whose end has not been read
  uint64_t line_ = 1;
  uint64_t records_ = 0;
};

}  // namespace rectool
