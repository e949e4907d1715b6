#include "core/data/files/partitions.h"

#include <algorithm>
#include <charconv>

namespace rectool {
namespace {

// The writers put %XX for a character that cannot be in a folder's name.
std::string percent_decoded(std::string_view text) {
  std::string decoded;
  while (!text.empty()) {
    unsigned char byte = 0;
    const bool is_code = text.size() >= 3 && text.front() == '%' &&
                         std::from_chars(text.data() + 1, text.data() + 3, byte, 16).ptr == text.data() + 3;
    decoded += is_code ? static_cast<char>(byte) : text.front();
    text.remove_prefix(is_code ? 3 : 1);
  }
  return decoded;
}

}  // namespace

std::vector<Partition> partitions_of(const Path& file) {
  std::vector<Partition> partitions;
  for (Path folder = file.parent_path();; folder = folder.parent_path()) {
    const std::string name = folder.filename();
    const size_t equals = name.find('=');
    if (equals == 0 || equals == std::string::npos) break;
    const std::string value = percent_decoded(name.substr(equals + 1));
    partitions.push_back({percent_decoded(name.substr(0, equals)), value == "__HIVE_DEFAULT_PARTITION__" ? "" : value});
  }
  std::ranges::reverse(partitions);
  return partitions;
}

}  // namespace rectool
