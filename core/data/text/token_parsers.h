#pragma once

#include "core/data/reading/parser.h"
#include "core/data/text/format.h"

namespace rectool {

// What libsvm's one bag, and its query, are called.
inline constexpr std::string_view kLibsvmSlot = "features";
inline constexpr std::string_view kLibsvmQuery = "qid";

// For the formats whose records are tokens with blanks between them: slot, feasign, libsvm, libffm and multislot. Only
// the last needs `columns`.
std::unique_ptr<Parser> make_token_parser(Format format, const Names& columns);

}  // namespace rectool
