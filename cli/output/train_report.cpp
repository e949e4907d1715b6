#include "cli/output/train_report.h"

#include "cli/output/list_report.h"
#include "cli/output/progress.h"
#include "cli/output/run_page.h"
#include "cli/output/time_report.h"

namespace rectool {
namespace {

Json json_of(const TrainResult& result, const Layout& layout) {
  const TrainState& state = result.state;
  Json json{{"rows_trained", state.rows_trained},
            {"rows_skipped", result.rows_skipped()},
            {"rows_held_out", result.rows_held_out()},
            {"steps", state.own_steps()},
            {"parent", state.parent.empty() ? Json() : Json(state.parent)},
            {"epochs", state.epochs},
            {"best_epoch", state.best ? Json(state.best->epoch) : Json()},
            {"stop_reason", name_of(state.stop_reason)},
            {"output", result.run.path().string()},
            {"checkpoint", result.checkpoint().string()},
            {"train_loss", or_null(state.last_epoch().mean_loss())},
            {"seconds", result.seconds},
            {"rows_per_second", or_null(result.rows_per_second)}};
  write_metrics(result.metrics(), json);
  if (result.lists) write_list_context(*result.lists, json);
  json["split"] = result.split ? Json{{"by", result.split->by}, {"description", result.split->description}} : Json();
  json["rows_refitted"] = state.refit ? state.refit->rows : 0;
  if (state.parent_score) write_metrics(state.parent_score->metrics, json["parent_score"]);
  write_time(result, json);
  if (result.tables) {
    Json& tables = json["tables"] = Json::object();
    for (size_t table = 0; table < result.tables->size(); ++table) {
      const TableGrowth& growth = (*result.tables)[table];
      tables[layout.tables[table].name] = {{"rows", growth.rows}, {"added", growth.added}, {"dropped", growth.dropped}};
    }
  }
  if (result.words) {
    json["vocabulary"] = result.words->vocabulary;
    json["words_per_second"] = or_null(result.rows_per_second);
    json["kept_words_per_second"] = or_null(result.words->kept_per_second);
  }
  return json;
}

std::string describe_tables(const std::vector<TableGrowth>& tables) {
  TableGrowth total;
  for (const TableGrowth& table : tables)
    total = {total.rows + table.rows, total.added + table.added, total.dropped + table.dropped};
  return fmt::format("the tables have {}: {} added, {} dropped", count_of(total.rows, "row"), with_commas(total.added),
                     with_commas(total.dropped));
}

std::string text_of(const TrainResult& result) {
  const TrainState& state = result.state;
  std::string text = fmt::format("trained {} in {} and {}", count_of(state.rows_trained, result.words ? "word" : "row"),
                                 count_of(state.own_steps(), "step"), format_duration(result.seconds));
  if (result.rows_held_out() > 0 || result.rows_skipped() > 0)
    text += fmt::format("; each epoch held out {} and skipped {}", with_commas(result.rows_held_out()),
                        with_commas(result.rows_skipped()));
  text += fmt::format("\nstop reason: {}", name_of(state.stop_reason));
  if (const std::optional<uint64_t> epoch = result.kept_epoch()) text += fmt::format("; epoch {} was the best", *epoch);
  if (state.stop_reason == StopReason::kInterrupted) text += "; go on with --resume";
  if (const MetricValues metrics = result.metrics(); !metrics.empty() && result.split)
    text += fmt::format("\nvalidation, on {}:\n{}", result.split->description,
                        result.lists ? describe_lists(metrics, *result.lists) : tabulate(metrics));
  if (state.refit)
    text += fmt::format("\nafter that validation, the model also learned from those {}",
                        count_of(state.refit->rows, "row"));
  if (result.tables && !result.tables->empty()) text += "\n" + describe_tables(*result.tables);
  return text + fmt::format("\nsaved in {}\n", shown(result.run.path()));
}

}  // namespace

std::unique_ptr<Observer> TrainReporter::show_progress(const TrainingView& training, const TrainState& start) {
  return std::make_unique<Progress>(training, start);
}

void TrainReporter::show_result(const Job& job, const TrainResult& result, bool is_leader) {
  log_.info("{}", describe_time(result));
  if (result.signal != 0) report_.exit_code = Interrupted(result.signal).exit_code();
  if (!is_leader) return;
  write_run_page(job, result, log_);
  report_.text = text_of(result);
  report_.json = json_of(result, job.model.graph->layout);
  report_.set_warnings(log_);
  write_file(result.run.result_file(), to_text(report_.json));
}

void TrainReporter::show_failure(const Job& job, const RunDirectory& run) { write_failure_page(job, run, log_); }

}  // namespace rectool
