#pragma once

#include <optional>
#include <vector>

#include "core/base/file.h"
#include "core/data/schema.h"

namespace rectool {

// A number for each record of some files, such as its time. They wait in a temporary file, since no row can be chosen
// until all are known. A record whose rank is not finite is never chosen.
class RankedRows {
 public:
  void add(double rank, Key owner);

  // Gives the rank from which on there is about that share of the records. Both sides of it have some, so there is none
  // if all have one rank.
  std::optional<double> find_cut(double share);
  std::vector<bool> mark_from(double cut);
  // Marks each owner's records of its highest rank.
  std::vector<bool> mark_last_of_each_owner();

 private:
  struct Entry {
    double rank;
    Key owner;
  };

  void flush();
  template <class Visit>
  void for_each(const Visit& visit);

  std::optional<File> file_;
  uint64_t written_ = 0;
  std::vector<Entry> waiting_;
  std::vector<double> sample_;  // every `stride_`th finite rank
  uint64_t stride_ = 1;
  uint64_t ranked_ = 0;
};

}  // namespace rectool
