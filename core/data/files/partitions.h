#pragma once

#include <string>
#include <vector>

#include "core/base/file.h"

namespace rectool {

// A column that Spark and Hive keep in a folder's name, as in country=us/.
struct Partition {
  std::string name;
  std::string value;  // empty if it is missing
};

// Lists the folders of that form that lie directly above the file, the outermost first.
std::vector<Partition> partitions_of(const Path& file);

}  // namespace rectool
