#include <nlohmann/json.hpp>

#include "cli/saved_model.h"
#include "eval/evaluation.h"

namespace rectool {
namespace {

DatasetPtr open_validation_data(const SavedModel& model, Log& log) {
  const Job& job = model.job();
  if (!job.data.valid.empty()) return open_other_data(job.data.valid, job, {}, log);
  if (job.data.holdout == 0) throw ConfigError("the run had no validation data\n  name some with --data");
  DatasetPtr data = open_job_data(job, log).valid;
  if (identify(data->files) != model.checkpoint().job().files.at("data.train")) {
    throw DataError(
        "{}: the training data has changed, so its holdout is no longer the rows that were held out\n  name other data "
        "with --data",
        shown(job.data.train.front()));
  }
  return data;
}

}  // namespace

void eval_command(const RunFlags& flags, Log& log, Report& report) {
  const SavedModel model(flags, log);
  const DatasetPtr data = flags.data.empty() ? open_validation_data(model, log)
                                             : open_other_data(absolute_paths(flags.data), model.job(), {}, log);
  HealthWatch health(log);
  const EvalResult result = evaluate(model.engine(), data, model.job().eval, health, "evaluated");
  report.json = {{"rows", result.totals.rows},
                 {"rows_skipped", result.totals.skipped},
                 {"checkpoint", model.checkpoint().directory().string()}};
  write_metrics(result.metrics, report.json);
  report.text = fmt::format("{}\n{}\n", count_of(result.totals.rows, "row"), tabulate(result.metrics));
}

}  // namespace rectool
