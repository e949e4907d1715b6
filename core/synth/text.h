#pragma once

#include "core/base/file.h"

namespace rectool {

// A made-up language of Zipf-distributed words, in which some stand for a thing in a role, as "paris" is France's
// capital. They keep company with their thing's words and their role's, so analogies among them have answers.
void write_synthetic_text(uint64_t lines, uint64_t seed, const Path& text_file, const Path& questions_file);

}  // namespace rectool
