#pragma once

#include "core/data/files/byte_source.h"

namespace rectool {

// Says whether iconv knows the encoding.
bool is_known_encoding(const std::string& encoding);
// Gives the text of `raw` as UTF-8. Bytes that are not of that encoding are a DataError, which calls the file `name`.
std::unique_ptr<ByteSource> decoded(std::unique_ptr<ByteSource> raw, const std::string& encoding, std::string name);

}  // namespace rectool
