#pragma once

#include "core/data/files/byte_source.h"

namespace rectool {

// What `raw` holds: its own bytes, unless they start as gzip or zstd data does. Messages call it `name`.
std::unique_ptr<ByteSource> decompressed(std::unique_ptr<ByteSource> raw, std::string name);

}  // namespace rectool
