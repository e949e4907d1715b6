#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "core/base/file_identity.h"

namespace rectool {

// Turns text into a gzip or zstd stream, a piece at a time.
class Compressor {
 public:
  // The one that the file's name asks for, or null for a name that asks for none.
  static std::unique_ptr<Compressor> for_name(const Path& path);

  Compressor() = default;
  Compressor(const Compressor&) = delete;
  Compressor& operator=(const Compressor&) = delete;
  virtual ~Compressor() = default;

  // The next bytes of the stream, which may be none. The `last` piece ends it.
  virtual std::string compress(std::string_view text, bool last) = 0;
};

// Turns a name such as "scores.csv.gz" into "scores.csv".
Path without_compression(const Path& path);

}  // namespace rectool
