#include "net/transport/secret.h"

#include "core/base/error.h"
#include "core/base/text.h"

namespace rectool {

std::string parse_secret(std::string_view text, std::string_view origin) {
  constexpr size_t kShortest = 16;
  const std::string_view key = trim_space(text.substr(text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0));
  if (key.size() < kShortest)
    throw ConfigError("{}: a key needs at least {} characters\n  make one with `openssl rand -hex 32`", origin,
                      kShortest);
  return std::string(key);
}

std::string read_key_file(const Path& file) {
  constexpr uint64_t kMaxBytes = 4096;
  return parse_secret(read_file(file, kMaxBytes), "--key-file");
}

}  // namespace rectool
