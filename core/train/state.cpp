#include "core/train/state.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

namespace rectool {
namespace {

constexpr std::array<std::string_view, 6> kStopReasons{"running",        "epochs",        "max_steps",
                                                       "early_stopping", "no_validation", "interrupted"};

Json write(const EpochTotals& totals) {
  return {{"trained", totals.trained},
          {"skipped", totals.skipped},
          {"held_out", totals.held_out},
          {"loss", totals.loss},
          {"weight", totals.weight}};
}

EpochTotals read_totals(const Json& json) {
  return {json.at("trained"), json.at("skipped"), json.at("held_out"), json.at("loss"), json.at("weight")};
}

Json write(const std::optional<Validation>& validation) {
  if (!validation) return {};
  Json json{{"epoch", validation->epoch}, {"step", validation->step}, {"skipped", validation->skipped}};
  if (validation->monitored) json["monitored"] = *validation->monitored;
  write_metrics(validation->metrics, json);
  return json;
}

std::optional<Validation> read_validation(const Json& json) {
  if (json.is_null()) return std::nullopt;
  Validation validation{
      .epoch = json.at("epoch"), .step = json.at("step"), .skipped = json.at("skipped"), .metrics = read_metrics(json)};
  if (json.contains("monitored")) validation.monitored = json.at("monitored").get<double>();
  return validation;
}

Json write(const std::optional<Refit>& refit) {
  if (!refit) return {};
  return {{"validated_step", refit->validated_step}, {"last_step", refit->last_step}, {"rows", refit->rows}};
}

std::optional<Refit> read_refit(const Json& json) {
  if (json.is_null()) return std::nullopt;
  return Refit{json.at("validated_step"), json.at("last_step"), json.at("rows")};
}

}  // namespace

std::optional<Validation> TrainState::validation_of(uint64_t model_step) const {
  const uint64_t validated = refit && model_step == step ? refit->validated_step : model_step;
  for (const std::optional<Validation>& validation : {best, latest}) {
    if (validation && validation->step == validated) return validation;
  }
  return std::nullopt;
}

std::string_view name_of(StopReason reason) { return kStopReasons.at(static_cast<size_t>(reason)); }

void to_json(Json& json, const TrainState& state) {
  json = {{"step", state.step},
          {"parent", state.parent},
          {"first_step", state.first_step},
          {"inherited_rows", state.inherited_rows},
          {"dropped_rows", state.dropped_rows},
          {"parent_score", write(state.parent_score)},
          {"shuffles_all", state.shuffles_all},
          {"keeps_format_1_rows", state.keeps_format_1_rows},
          {"epochs", state.epochs},
          {"positions", state.positions},
          {"split", state.split},
          {"rows_trained", state.rows_trained},
          {"current", write(state.current)},
          {"previous", write(state.previous)},
          {"best", write(state.best)},
          {"latest", write(state.latest)},
          {"stale_epochs", state.stale_epochs},
          {"rate_cuts", state.rate_cuts},
          {"stop_reason", name_of(state.stop_reason)},
          {"refit", write(state.refit)}};
}

void from_json(const Json& json, TrainState& state) {
  const auto* reason = std::ranges::find(kStopReasons, json.at("stop_reason").get<std::string>());
  if (reason == kStopReasons.end()) throw std::runtime_error("unknown stop_reason");
  state = {.step = json.at("step"),
           .parent = json.value("parent", ""),
           .first_step = json.value("first_step", uint64_t{0}),
           .inherited_rows = json.value("inherited_rows", std::vector<uint64_t>()),
           .dropped_rows = json.value("dropped_rows", std::vector<uint64_t>()),
           .parent_score = read_validation(json.value("parent_score", Json())),
           .shuffles_all = json.value("shuffles_all", false),
           .keeps_format_1_rows = json.value("keeps_format_1_rows", true),
           .epochs = json.at("epochs"),
           .positions = json.at("positions"),
           .split = json.at("split"),
           .rows_trained = json.at("rows_trained"),
           .current = read_totals(json.at("current")),
           .previous = read_totals(json.at("previous")),
           .best = read_validation(json.at("best")),
           .latest = read_validation(json.at("latest")),
           .stale_epochs = json.at("stale_epochs"),
           .rate_cuts = json.at("rate_cuts"),
           .stop_reason = static_cast<StopReason>(reason - kStopReasons.begin()),
           .refit = read_refit(json.value("refit", Json()))};
}

}  // namespace rectool
