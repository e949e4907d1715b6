#pragma once

#include <memory>

#include "core/data/reading/parser.h"

namespace rectool {

inline constexpr size_t kMaxJsonDepth = 16;

// Reads a record that is one JSON object. The members of an inner object get dotted names, such as "user.age", and each
// item of a list is a field of its own. A number keeps its digits, and null is empty.
std::unique_ptr<Parser> make_json_parser();

// Writes fields as an object, from which that parser makes the same fields again.
std::string as_json_record(const Fields& fields);

}  // namespace rectool
