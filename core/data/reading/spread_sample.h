#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/data/columns.h"
#include "core/data/files/data_file.h"
#include "core/data/record.h"

namespace rectool {

// Runs of consecutive records from all over some files. Where the files are small enough to be read whole, the choice
// depends only on the records' numbers, and so is the same in every format.
struct SpreadSample {
  static constexpr size_t kRunLength = 64;

  std::string first_file;                            // as messages show it
  std::vector<Block> runs;                           // in the order of the files; they own nothing
  std::vector<std::shared_ptr<const Block>> owners;  // of all that the runs point to
  bool has_seen_ends = true;                         // It is false if some file could be read only at its start.
  std::optional<uint64_t> total_records;             // It is known if all the files were read whole.

  double estimated_records = 0;  // It is infinite for a stream whose end has not been seen.

  size_t records() const;
};

// Reads about 16 MiB, and keeps at most `max_runs` runs beside those at the ends of each file. Of standard input or a
// command it takes the first rows. A file with a header must have the `required` columns.
SpreadSample take_spread_sample(const DataFiles& files, ReadOptions options, const Columns& required,
                                size_t max_runs = 256);

}  // namespace rectool
