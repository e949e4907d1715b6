#include "core/data/events/list_query.h"

#include <nlohmann/json.hpp>

#include "core/base/error.h"
#include "core/base/json.h"
#include "core/data/values/time.h"

namespace rectool {
namespace {

constexpr uint64_t kMaxTop = 10'000;

// A fraction, or a whole number past 64 bits, has lost its digits by now.
std::string id_in(const Json& value, std::string_view key) {
  if (value.is_string()) return std::string(trim(value.get_ref<const std::string&>()));
  const bool is_whole =
      value.is_number_integer() || (value.is_number_float() && std::abs(value.get<double>()) < 0x1p53 &&
                                    value.get<double>() == std::trunc(value.get<double>()));
  if (!is_whole) throw DataError("{}: an id must be text, or a whole number of up to 64 bits", key);
  return value.is_number_float() ? std::to_string(value.get<int64_t>()) : value.dump();
}

const Json& list_in(const Json& value, std::string_view key) {
  if (!value.is_array()) throw DataError("{}: expected a list", key);
  return value;
}

Names ids_in(const Json& value, std::string_view key) {
  Names ids;
  for (const Json& item : list_in(value, key)) ids.push_back(id_in(item, key));
  return ids;
}

ListQuery::PastEvent event_in(const Json& value) {
  if (!value.is_object() || !value.contains("item") || value.size() > 1 + value.count("time"))
    throw DataError(R"(history: expected events such as {{"item": "a", "time": "2026-01-31"}})");
  ListQuery::PastEvent event{id_in(value["item"], "history")};
  if (!value.contains("time") || value["time"].is_null()) return event;
  event.time =
      read_event_time(value["time"].is_string() ? value["time"].get<std::string>() : to_text(value["time"], -1));
  return event;
}

void read_member(const std::string& key, const Json& value, ListQuery& query) {
  if (key == "user") {
    query.users = {id_in(value, key)};
  } else if (key == "history") {
    for (const Json& event : list_in(value, key)) query.history.push_back(event_in(event));
  } else if (key == "similar") {
    query.similar = {id_in(value, key)};
  } else if (key == "top") {
    if (!value.is_number_unsigned() || value == 0 || value > kMaxTop)
      throw DataError("top: expected a whole number from 1 to {}", kMaxTop);
    query.top = value.get<uint64_t>();
  } else if (key == "seen") {
    if (value != "keep" && value != "drop") throw DataError("seen: expected keep or drop");
    query.drops_seen = value == "drop";
  } else if (key == "among") {
    query.among = ids_in(value, key);
  } else if (key == "exclude") {
    query.exclude = ids_in(value, key);
  } else {
    const Names keys{"user", "history", "similar", "top", "seen", "among", "exclude"};
    throw DataError("unknown key {}{}\n  a request may have {}", quote(key), suggestion(key, keys), list_names(keys));
  }
}

}  // namespace

double read_event_time(std::string_view text) {
  if (const std::optional<double> time = parse_time(trim_space(text))) return *time;
  throw DataError("history: {} is not a time; write it as in 2026-01-31 09:30:00, or as a number", quote(text));
}

ListQuery parse_list_query(std::string_view body) {
  Json request;
  try {
    request = parse_json(body);
  } catch (const std::exception&) {
    throw DataError("the body is not JSON, or is nested too deeply");
  }
  if (!request.is_object()) throw DataError("the body must be a JSON object");
  ListQuery query;
  for (const auto& member : request.items()) {
    if (!member.value().is_null()) read_member(member.key(), member.value(), query);
  }
  const bool names_user = request.contains("user") || request.contains("history");
  if (query.similar.empty() && !names_user) throw DataError("the request needs `user`, `history` or `similar`");
  if (!query.similar.empty() && (!query.users.empty() || !query.history.empty() || query.drops_seen))
    throw DataError("`similar` takes no `user`, `history` or `seen`");
  if (query.similar.empty() && query.users.empty()) query.users = {""};
  return query;
}

}  // namespace rectool
