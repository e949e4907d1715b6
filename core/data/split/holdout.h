#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "kernels/random.h"

namespace rectool {

// Says where the rows behind a figure come from.
struct SplitName {
  std::string by;  // "random", "time", "last", "group", "files" or "sample"
  std::string description;
};

// Format 1 held rows out by their places alone. Its runs go on doing so, or they would validate on trained rows.
inline bool format_1_holds_out(size_t file, uint64_t record, double share) {
  return unit_interval(substream(file, record)) < share;
}

// The records of some files that are validated on, and not trained on. It is the same for every seed and epoch.
struct Holdout {
  static Holdout of_format_1(double share) {
    return {.name = {"random", "rows held out at random"}, .format_1_share = share};
  }

  bool contains(size_t file, uint64_t record) const {
    if (format_1_share > 0) return format_1_holds_out(file, record, format_1_share);
    const uint64_t number = file_starts[file] + record;
    return number < file_starts[file + 1] && marks[number];
  }

  std::string to_bytes() const;
  static Holdout from_bytes(std::string_view bytes);

  SplitName name;
  std::vector<bool> marks;            // for the records of all the files
  std::vector<uint64_t> file_starts;  // among the marks, and then their end
  // Holdouts with one signature spare the same rows of a file. It is 0 for a file of which no rule spared any.
  std::vector<uint64_t> signatures;
  double format_1_share = 0;
};

}  // namespace rectool
