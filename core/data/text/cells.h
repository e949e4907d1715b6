#pragma once

#include "core/data/reading/parser.h"
#include "core/data/text/format.h"

namespace rectool {

// This file cuts delimited text. Quotes work as in RFC 4180, unless the dialect says otherwise.

// Gives fields without names. Blanks around a cell are dropped.
void split_cells(std::string_view record, const Dialect& dialect, Fields& fields);
// The place of the line break that ends the record at the start of `text`, passing over those in quotes; npos if
// the text ends first. A stray quote spoils only its own line. `at_end` says that no more text follows.
size_t find_record_end(std::string_view text, const Dialect& dialect, bool at_end);
// Says whether a record of several lines is more likely so many rows, with a stray quote in the first and in the last.
bool looks_like_several_rows(std::string_view record, const Dialect& dialect, size_t columns);

}  // namespace rectool
