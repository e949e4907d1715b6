#pragma once

#include <optional>
#include <string_view>

#include "core/base/file.h"

namespace rectool {

// Throws DataError if a text starts as a table of events does. Its rows are no sentences: their words would be a
// user, an item and half the name of a country.
void refuse_table(const Path& file, std::string_view start, std::optional<char> delimiter);

}  // namespace rectool
