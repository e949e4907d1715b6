#include "core/base/json.h"

#include <nlohmann/json.hpp>
#include <stdexcept>

namespace rectool {

std::string to_text(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace) + "\n";
}

Json parse_json(std::string_view text) {
  constexpr int kMaxDepth = 64;  // copying a deep value overflows the stack
  return Json::parse(text, [](int depth, Json::parse_event_t, Json&) {
    if (depth > kMaxDepth) throw std::runtime_error("its JSON is nested too deeply");
    return true;
  });
}

}  // namespace rectool
