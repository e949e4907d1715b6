#pragma once

#include "core/data/text/format.h"
#include "kernels/prefetch.h"

namespace rectool {

// What all the records of one file have in common.
struct Source {
  std::string name;  // as messages show it
  Format format = Format::kAuto;
  std::string description;  // of the format and dialect, for people
  uint64_t header_line = 1;
  std::unique_ptr<const Parser> parser;
};

// A row before it is decoded. It has its text, or the form that the cache has packed it in, or both.
struct Record {
  std::string_view text;
  const Source* source = nullptr;
  uint64_t line = 0;
  std::string_view packed;

  bool is_packed() const { return !packed.empty(); }
  std::string place() const { return source->name + ":" + std::to_string(line); }
};

// Asks the processor for a record's text or packed form, before it is needed.
inline void prefetch_start(std::string_view bytes) {
  constexpr size_t kMaxBytes = 1024;
  if (!bytes.empty()) prefetch(bytes.data(), std::min(bytes.size(), kMaxBytes));
}

// Whole records of one file, and the owner of what they point to.
struct Block {
  std::string text;
  std::shared_ptr<const Source> source;
  std::vector<Record> records;  // never empty
  size_t file = 0;              // the index of the file, and
  uint64_t first_record = 0;    // of the first record within it
  size_t text_bytes = 0;        // before any packing
  uint64_t file_offset = 0;     // how much of the file on disk has been read by its end,
  double progress = 0;          // and what share of all the files

  // Prepares the block for a Recycler's next user, who overwrites all the other fields.
  void clear() { records.clear(); }
};

}  // namespace rectool
