#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "core/base/indexed_map.h"

namespace rectool {

// Keys stay in the order in which they were added. Files that look inside one include <nlohmann/json.hpp>.
using Json = nlohmann::basic_json<IndexedMap>;

// Invalid UTF-8 is replaced, so that quoting bad data cannot break a report. A negative `indent` gives one line.
std::string to_text(const Json& json, int indent = 2);

// Throws a std::exception for text that is malformed or nested implausibly deep.
Json parse_json(std::string_view text);

}  // namespace rectool
