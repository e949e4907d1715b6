#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/data/arrow/c_interface.h"

namespace rectool {

// Says how the values of an Arrow array lie in its buffers, and what they mean.
struct ArrowType {
  enum class Kind {
    kNull,
    kBoolean,
    kSigned,
    kUnsigned,
    kFloat,
    kDecimal,
    kTimestamp,  // A date is one too.
    kTimeOfDay,
    kText,
    kBinary,
    kUuid,
    kList,
    kDictionary,
  };
  // Text, binary values and lists differ in how they find a value's start and end.
  enum class Extent { kFixed, kOffsets, kView };

  Kind kind = Kind::kNull;
  Extent extent = Extent::kFixed;
  int64_t width = 0;             // the bytes of a value, an offset or an index; or the length of a list of fixed size
  int scale = 0;                 // The stored whole number is the value times 10 to this power.
  int64_t seconds_per_unit = 1;  // It is more than 1 only for dates.
  bool has_signed_index = true;
  std::shared_ptr<const ArrowType> inner;  // the items of a list, or the values of a dictionary
};

// A column as rectool sees it. Each field of a struct is one, and has a dotted name.
struct ArrowColumn {
  std::string name;
  std::vector<int> path;  // the indices of the children that lead to it
  ArrowType type;
  std::string unsupported;  // If the column cannot be read, this names its type.
};

std::vector<ArrowColumn> list_arrow_columns(const ArrowSchema& schema);

}  // namespace rectool
