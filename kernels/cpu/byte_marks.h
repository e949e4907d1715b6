#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace rectool {

// Finds where a record might be cut, 64 bytes at a time, so that a parser need not look at the rest (Langdale and
// Lemire 2019). `places` starts with the offsets of `mark`, spaces and control characters, and then text.size().
void find_marks(std::string_view text, char mark, std::vector<uint32_t>& places);

}  // namespace rectool
