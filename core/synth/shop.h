#pragma once

#include "core/base/file.h"

namespace rectool {

// Writes a made-up shop's products.csv, so many purchases as purchases.csv, and a fifth as many from the time after
// them as later.csv. Each customer likes two departments and buys some things again, and fashions come and go. A
// product's description has its department's words. Returns the two numbers of rows.
std::pair<uint64_t, uint64_t> write_synthetic_shop(uint64_t purchases, uint64_t seed, const Path& directory);

}  // namespace rectool
