#include "core/data/slot_parser.h"

#include <fmt/core.h>

namespace rectool {
namespace {

// One comparison finds both the end of a token and a control character inside it.
constexpr bool is_token_byte(char c) { return static_cast<unsigned char>(c) > ' '; }

}  // namespace

void SlotParser::split(std::string_view record, Fields& fields) const {
  const char* const end = record.data() + record.size();
  for (const char* at = record.data(); at != end;) {
    if (is_blank(*at)) {
      ++at;
      continue;
    }
    const char* const token = at;
    while (at != end && is_token_byte(*at) && *at != ':') ++at;
    const char* const colon = at;
    while (at != end && is_token_byte(*at)) ++at;

    const bool control = at != end && !is_blank(*at);
    if (control || colon == at || colon == token) {
      const std::string_view rest(token, end);
      fields.malformed =
          fmt::format("column {}: {} {}", token - record.data() + 1, quote(rest.substr(0, rest.find_first_of(" \t"))),
                      control ? "holds a control character" : "is not of the form name:value");
      return;
    }
    fields.items.push_back({{token, colon}, {colon + 1, at}});
  }
}

}  // namespace rectool
