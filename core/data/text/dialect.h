#pragma once

#include "core/data/text/format.h"

namespace rectool {

// From the file's start, for what the options leave open. The header is the first line that has the most of the
// expected names. `line` is the number of the first, for errors.
Dialect detect_dialect(std::string_view start, Format format, const ReadOptions& options, const std::string& file,
                       uint64_t line);

// Says whether the first line has "::" between its fields, as MovieLens has.
bool has_double_colons(std::string_view start);
// Says whether the line is a header of RecBole's, in which each name is followed by its type, as in "user:token".
bool has_typed_names(std::string_view header);
// Removes those types, unless the job expects a name with its type.
void drop_types(Names& columns, const Names& expected);

}  // namespace rectool
