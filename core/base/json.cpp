#include "core/base/json.h"

#include <nlohmann/json.hpp>
#include <stdexcept>

namespace rectool {

std::string to_text(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace) + "\n";
}

// The depth is measured beforehand, since the library's own hook for that takes quadratic time on a large object.
Json parse_json(std::string_view text) {
  constexpr int kMaxDepth = 64;  // Copying a deep value overflows the stack.
  int depth = 0;
  bool quoted = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '\\') ++at;
    if (c == '"') quoted = !quoted;
    if (!quoted && (c == ']' || c == '}')) --depth;
    if (!quoted && (c == '[' || c == '{') && ++depth > kMaxDepth)
      throw std::runtime_error("its JSON is nested too deeply");
  }
  return Json::parse(text);
}

}  // namespace rectool
