#pragma once

#include <string_view>
#include <vector>

namespace rectool {

// The parts of {"context": {...}, "rows": [{...}, ...]}. Each is the text of one object, which has not been looked
// into.
struct RequestRows {
  std::string_view context;  // It is empty if there is none.
  std::vector<std::string_view> rows;
};

// The result points into `body`. Any other shape is a DataError.
RequestRows split_request(std::string_view body);

}  // namespace rectool
