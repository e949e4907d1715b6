#pragma once

#include <bitset>

#include "core/data/text/format.h"

namespace rectool {

// Finds the headers within a delimited file, which `cat` leaves there when it joins several.
class HeaderDetector {
 public:
  enum class Finding { kRow, kSameHeader, kOtherHeader };

  HeaderDetector(const Names& columns, Dialect dialect);

  // It is asked of every record, and decides nearly all by their first byte.
  Finding judge(std::string_view record) const {
    return !record.empty() && initials_[static_cast<unsigned char>(record.front())] ? compare(record) : Finding::kRow;
  }

 private:
  Finding compare(std::string_view record) const;

  Dialect dialect_;
  Names columns_;  // in lower case
  Names sorted_;
  std::bitset<256> initials_;  // the bytes that a header can start with
};

}  // namespace rectool
