#include "core/data/text/json_request.h"

#include <simdjson.h>

#include "core/base/error.h"
#include "core/base/text.h"

namespace rectool {

RequestRows split_request(std::string_view body) {
  namespace ondemand = simdjson::ondemand;
  thread_local ondemand::parser parser;
  thread_local std::string padded;
  padded.assign(body).append(simdjson::SIMDJSON_PADDING, ' ');
  const auto text_of = [&](ondemand::object object) {
    const std::string_view text = object.raw_json();
    return trim_space(body.substr(text.data() - padded.data(), text.size()));
  };
  RequestRows request;
  bool has_rows = false;
  try {
    ondemand::document document = parser.iterate(padded.data(), body.size(), padded.size());
    for (ondemand::field member : document.get_object()) {
      const std::string_view key = member.unescaped_key();
      if (key == "context" && request.context.empty()) {
        request.context = text_of(member.value().get_object());
      } else if (key == "rows" && !has_rows) {
        has_rows = true;
        for (ondemand::value row : member.value().get_array()) request.rows.push_back(text_of(row.get_object()));
      } else {
        throw DataError("{} is not expected here; a request has `rows` and `context`, once each", quote(key));
      }
    }
    if (document.current_location().error() != simdjson::OUT_OF_BOUNDS)
      throw DataError("the body has more than one JSON value");
  } catch (const simdjson::simdjson_error& error) {
    if (error.error() == simdjson::UTF8_ERROR) throw DataError("the body is not UTF-8");
    throw DataError(R"(the body must be JSON of the form {{"context": {{...}}, "rows": [{{...}}, ...]}})");
  }
  if (!has_rows) throw DataError("the request has no `rows`");
  return request;
}

}  // namespace rectool
