#include "cli/serve/routes.h"

#include <nlohmann/json.hpp>

#include "core/base/json.h"
#include "core/data/reading/added_columns.h"

namespace rectool {
namespace {

struct Call {
  const HttpRequest& request;
  const RunWatcher::Status& status;
  const ServerMetrics& metrics;
  LoadedModel& model = *status.model;
};

std::string json_text(const Json& value) { return std::string(trim_space(to_text(value, -1))); }

// A JSON library would print each float as the double that it is, with twice the digits.
HttpResponse score(const Call& call) {
  RowService& service = call.model.rows();
  const ScoreTable table = service.score_request(split_request(call.request.body));
  const Names names = score_names(service.schema());
  std::string body = R"({"scores":{)";
  for (size_t column = 0; column < names.size(); ++column) {
    body += fmt::format("{}{}:[", column > 0 ? "," : "", json_text(names[column]));
    for (const float value : table.columns[column]) {
      if (body.back() != '[') body += ',';
      body += std::isnan(value) ? "null" : fmt::to_string(value);
    }
    body += ']';
  }
  Json errors = Json::array();
  for (const ScoreTable::BadRow& bad : table.bad_rows)
    errors.push_back({{"row", bad.row}, {"slot", bad.slot}, {"message", bad.message}});
  body += fmt::format("}},\"errors\":{},\"checkpoint\":{}}}\n", json_text(errors), json_text(call.model.checkpoint()));
  return {.body = std::move(body)};
}

HttpResponse recommend(const Call& call) {
  ListService& service = call.model.lists();
  const ItemList list = service.answer(parse_list_query(call.request.body)).front();
  std::string items;
  for (const Hit& hit : list.hits)
    items += fmt::format(R"({}{{"item":{},"score":{}}})", items.empty() ? "" : ",",
                         json_text(service.items().id(hit.item)), hit.score);
  return {.body = fmt::format("{{\"items\":[{}],\"source\":\"{}\",\"checkpoint\":{}}}\n", items, list.source(),
                              json_text(call.model.checkpoint()))};
}

// It needs no key, so it gives no path and no message.
HttpResponse health(const Call& call) {
  return {.body = to_text(Json{{"status", "ok"}, {"reload_failing", !call.status.problem.empty()}}, -1)};
}

Json describe_column(const Column& column, const Schema& schema) {
  if (column.role == Role::kTime) return {{"kind", "time"}};
  if (column.role == Role::kKeyWeights) return {{"kind", "weights"}};
  if (column.role == Role::kDense) return {{"kind", "number"}, {"dim", schema.dense[column.index].dim}};
  const SparseSlot& slot = schema.sparse[column.index];
  Json json{{"kind", slot.splits_words ? "text" : slot.sequence ? "sequence" : slot.is_bag() ? "list" : "id"}};
  if (slot.size) json["size"] = *slot.size;
  if (slot.weighted && !slot.weight_column) json["weighted"] = true;
  return json;
}

// The columns that the server adds itself are left out, and those that it makes them from are listed.
Json columns_taken(const Dataset& data) {
  Json columns = Json::object();
  for (const Column& column : data.columns.all()) columns[column.name] = describe_column(column, data.schema);
  if (!data.reading.added) return columns;
  for (const AddedColumns::Joined& joined : data.reading.added->joined())
    columns.emplace(joined.column, Json{{"kind", "id"}});
  for (const AddedColumns::Computed& computed : data.reading.added->computed()) {
    columns.erase(computed.name);
    columns.emplace(computed.feature.column, Json{{"kind", "time"}});
  }
  for (const AddedColumns::Joined& joined : data.reading.added->joined()) {
    for (const std::string& name : joined.names) columns.erase(name);
  }
  return columns;
}

HttpResponse describe_model(const Call& call) {
  Json json{{"model", call.model.type()}, {"route", call.model.retrieves() ? "/recommend" : "/score"}};
  if (call.model.retrieves()) {
    for (const Side side : kSides)
      json["columns"][call.model.lists().schema().id_column(side)] = {{"kind", name_of(side)}};
  } else {
    json["columns"] = columns_taken(call.model.rows().dataset());
    json["scores"] = score_names(call.model.rows().schema());
  }
  json["checkpoint"] = call.model.checkpoint();
  return {.body = to_text(json)};
}

HttpResponse show_metrics(const Call& call) {
  return {.body = call.metrics.text(call.status), .content_type = "text/plain; version=0.0.4; charset=utf-8"};
}

struct Route {
  std::string_view name;
  std::string_view method;
  HttpResponse (*answer)(const Call&);
};

constexpr std::array<Route, 5> kRoutes{{{"/score", "POST", score},
                                        {"/recommend", "POST", recommend},
                                        {"/health", "GET", health},
                                        {"/schema", "GET", describe_model},
                                        {"/metrics", "GET", show_metrics}}};

}  // namespace

HttpResponse Routes::respond(const HttpRequest& request) {
  const std::optional<size_t> found = find_named(kRoutes, request.path);
  if (!found) return HttpResponse::failure(404, "the routes are " + list_names(names_of(kRoutes)));
  const Route& route = kRoutes.at(*found);
  if (route.method != (request.method == "HEAD" ? "GET" : request.method)) {
    HttpResponse refusal = HttpResponse::failure(405, fmt::format("{} takes {}", route.name, route.method));
    refusal.allowed_method = route.method;
    return refusal;
  }
  try {
    return route.answer({request, watcher_.status(), metrics_});
  } catch (const LimitError& error) {
    return HttpResponse::failure(413, error.what());
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kData && error.kind() != ErrorKind::kConfig) throw;
    return HttpResponse::failure(400, error.what());
  }
}

// Clients must not be able to make more series.
void Routes::note_answer(std::string_view path, unsigned status, double seconds) {
  metrics_.add(find_named(kRoutes, path) ? path : "other", status, seconds);
}

}  // namespace rectool
