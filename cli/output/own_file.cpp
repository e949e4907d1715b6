#include "cli/output/own_file.h"

#include "core/base/error.h"
#include "core/base/hash.h"

namespace rectool {
namespace {

constexpr uint64_t kMaxOwnConfigBytes = uint64_t{64} << 20;

std::string with_checksum(std::string_view text) {
  return fmt::format("{}# rectool replaces this file only while it is unedited ({:016x}).\n", text, hash_text(text));
}

bool is_unedited(std::string_view text) {
  const size_t added = with_checksum("").size();
  return text.size() >= added && text == with_checksum(text.substr(0, text.size() - added));
}

}  // namespace

Path claim_own_file(std::string_view flag, const Path& path, std::string_view signature) {
  if (path.empty()) throw ConfigError("{}: a path must not be empty", flag);
  if (!is_replaceable(path, signature)) throw ConfigError("{}: {} exists\n  choose another name", flag, shown(path));
  Path target = real_path(path);
  remove_abandoned_drafts({&target, 1});
  return target;
}

void write_own_config(std::string_view flag, const Path& path, std::string_view signature, const std::string& text) {
  const Path target = claim_own_file(flag, path, signature);
  const std::string old = std::filesystem::exists(target) ? read_file(target, kMaxOwnConfigBytes) : "";
  if (!old.empty() && old != text && !is_unedited(old)) {
    throw ConfigError("{}: {} may have been edited since rectool wrote it\n  remove it, or choose another name", flag,
                      shown(path));
  }
  write_file(target, with_checksum(text));
}

}  // namespace rectool
