#pragma once

#include "core/data/reading/parser.h"
#include "core/data/text/format.h"
#include "kernels/prefetch.h"

namespace rectool {

class ArrowRows;

// What the records of one file have in common. In Parquet, each block also has a source of its own.
struct Source {
  std::string name;  // as messages show it
  Format format = Format::kAuto;
  std::string description;  // of the format and dialect, for people
  uint64_t header_line = 1;
  std::unique_ptr<const Parser> parser;
  std::shared_ptr<const ArrowRows> columns;       // the block's values, if it is Parquet
  std::map<std::string, std::string> unreadable;  // the file's columns whose types are not supported, with those types

  // Gives "FILE:LINE", or "FILE: row N" for Parquet. Line 0 is one whose number is not known.
  std::string place(uint64_t line) const {
    if (line == 0) return name;
    return name + (format == Format::kParquet ? ": row " : ":") + std::to_string(line);
  }
};

// A row before it is decoded. It has its text, or its place in the source's columns, or else only its packed form.
struct Record {
  std::string_view text;
  const Source* source = nullptr;
  uint64_t line = 0;
  std::string_view packed;

  bool is_packed() const { return !packed.empty(); }
  bool can_be_split() const { return !text.empty() || source->columns != nullptr; }
  // Replaces what `fields` holds.
  void split(Fields& fields) const {
    fields.clear();
    source->parser->split(*this, fields);
  }
  std::string place() const { return source->place(line); }
};

// Asks the processor for a record's text or packed form, before it is needed.
inline void prefetch_start(std::string_view bytes) {
  constexpr size_t kMaxBytes = 1024;
  if (!bytes.empty()) prefetch(bytes.data(), std::min(bytes.size(), kMaxBytes));
}

// Whole records of one file, and the owner of what they point to.
struct Block {
  std::string text;
  std::shared_ptr<const Source> source;      // the file's
  std::shared_ptr<const Source> own_source;  // If there is one, the records point to it instead.
  std::vector<Record> records;               // never empty, unless they are another worker's
  size_t others_records = 0;                 // which are counted, and not read
  size_t file = 0;                           // the index of the file, and
  uint64_t first_record = 0;                 // of the first record within it
  size_t text_bytes = 0;                     // before any packing
  uint64_t file_offset = 0;                  // how much of the file on disk has been read by its end,
  double progress = 0;                       // and what share of all the files

  size_t size() const { return records.size() + others_records; }
  // Prepares the block for a Recycler's next user, who overwrites all the other fields.
  void clear() { records.clear(); }
};

}  // namespace rectool
