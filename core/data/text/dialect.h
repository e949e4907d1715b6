#pragma once

#include "core/data/text/format.h"

namespace rectool {

// From the file's start, for what the options leave open. The header is the first line that has the most of the
// expected names. `line` is the number of the first, for errors.
Dialect detect_dialect(std::string_view start, Format format, const ReadOptions& options, const std::string& file,
                       uint64_t line);

// Gives a column that differs from an expected name only in letter case that name, unless it is ambiguous.
void match_letter_case(Names& columns, const Names& expected);

}  // namespace rectool
