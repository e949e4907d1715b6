#include "cli/output/train_report.h"

#include <nlohmann/json.hpp>

#include "core/train/expiry.h"

namespace rectool {
namespace {

// The metrics of the checkpoint that stands for the run, if it was validated.
MetricValues result_metrics(const TrainState& state) {
  for (const std::optional<Validation>& validation : {state.best, state.latest}) {
    if (validation && validation->step == state.result_step()) return validation->metrics;
  }
  return {};
}

std::string describe_tables(const Json& tables) {
  const auto total = [&](const char* key) {
    uint64_t sum = 0;
    for (const Json& table : tables) sum += table[key].get<uint64_t>();
    return sum;
  };
  if (tables.empty()) return "";
  return fmt::format("\nthe tables have {}: {} added, {} dropped", count_of(total("rows"), "row"),
                     with_commas(total("added")), with_commas(total("dropped")));
}

}  // namespace

void write_tables(const TrainState& state, ParameterStore& store, Json& json) {
  json["tables"] = Json::object();
  const std::vector<TableGrowth> tables = growth_of(state, store);
  for (size_t table = 0; table < tables.size(); ++table) {
    const TableGrowth& each = tables[table];
    json["tables"][store.layout().tables[table].name] = {
        {"rows", each.rows}, {"added", each.added}, {"dropped", each.dropped}};
  }
}

void write_result(const TrainState& state, const RunDirectory& run, const StageSeconds& stages, uint64_t new_rows,
                  double seconds, Json& json) {
  const std::optional<double> loss = state.last_epoch().mean_loss();
  // A held-out row is found to be bad only when it is validated.
  const uint64_t held_out = std::max(state.current.held_out, state.previous.held_out);
  const uint64_t held_out_bad = state.latest ? std::min(held_out, state.latest->skipped) : 0;
  json = {{"rows_trained", state.rows_trained},
          {"rows_skipped", std::max(state.current.skipped, state.previous.skipped) + held_out_bad},
          {"rows_held_out", held_out - held_out_bad},
          {"steps", state.own_steps()},
          {"parent", state.parent.empty() ? Json() : Json(state.parent)},
          {"epochs", state.epochs},
          {"best_epoch", state.best ? Json(state.best->epoch) : Json()},
          {"stop_reason", name_of(state.stop_reason)},
          {"output", run.path().string()},
          {"checkpoint", run.checkpoint_path(state.result_step()).string()},
          {"train_loss", loss ? Json(*loss) : Json()},
          {"seconds", seconds},
          {"rows_per_second", new_rows == 0 ? Json() : Json(static_cast<double>(new_rows) / stages.training())}};
  write_metrics(result_metrics(state), json);
}

std::string describe_result(const TrainState& state, std::string_view unit, const Json& result) {
  std::string text = fmt::format("trained {} in {} and {}", count_of(state.rows_trained, unit),
                                 count_of(state.own_steps(), "step"), format_duration(result["seconds"]));
  if (result["rows_held_out"] > 0 || result["rows_skipped"] > 0) {
    text += fmt::format("; each epoch held out {} and skipped {}", with_commas(result["rows_held_out"]),
                        with_commas(result["rows_skipped"]));
  }
  text += fmt::format("\nstop reason: {}", name_of(state.stop_reason));
  if (state.stop_reason == StopReason::kEarlyStopping)
    text += fmt::format("; epoch {} was the best", state.best->epoch);
  if (state.stop_reason == StopReason::kInterrupted) text += "; go on with --resume";
  if (const MetricValues metrics = result_metrics(state); !metrics.empty())
    text += "\nvalidation:\n" + tabulate(metrics);
  if (result.contains("tables")) text += describe_tables(result["tables"]);
  return text + fmt::format("\nsaved in {}\n", shown(result["output"].get<std::string>()));
}

}  // namespace rectool
