#pragma once

#include "core/config/section.h"
#include "core/data/text/format.h"

namespace rectool {

// Reads the keys that say how a file is written, which the `data` section and each side file have.
ReadOptions read_reading_options(Section& data);

}  // namespace rectool
