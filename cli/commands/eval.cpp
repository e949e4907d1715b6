#include <nlohmann/json.hpp>

#include "cli/job/vectors.h"
#include "cli/launch/fleet.h"
#include "eval/metrics/breakdown.h"
#include "eval/metrics/evaluation.h"

namespace rectool {
namespace {

DatasetPtr open_validation_data(const SavedModel& model, const Names& kept, Log& log) {
  const Job& job = model.job;
  model.require_readable_data();
  if (!model.request.data.empty()) return open_other_data(model.request.data, job, {.kept = kept}, log);
  if (!job.data.valid.empty()) return open_other_data(job.data.valid, job, {.kept = kept}, log);
  if (job.data.holdout == 0) throw ConfigError("the run had no validation data\n  name some with --data");
  DatasetPtr data = open_job_data(job, log, {.kept = kept}).valid;
  if (!std::ranges::equal(data->files, model.checkpoint.data().at("data.train"), &DataFile::matches)) {
    throw DataError(
        "{}: the training data has changed, so its holdout is no longer the rows that were held out\n  name other data "
        "with --data",
        shown(job.data.train.front()));
  }
  return data;
}

}  // namespace

void eval_command(const EvalFlags& flags, Log& log, Report& report) {
  const ClusterFlags cluster_flags = resolve_fleet(flags.cluster);
  if (serve_if_no_worker(cluster_flags, log, report)) return;
  const Placement placement = find_placement(cluster_flags);
  if (placement.shares_terminal()) log.silence();
  const SavedModel model(flags, Purpose::kMeasure, log);
  if (model.job.word2vec || flags.vectors.questions || !flags.vectors.similar.empty()) {
    report.silent = placement.rank > 0;  // this is quick, and rank 0 does it alone
    if (!report.silent) eval_vectors(model, flags, log, report);
    return;
  }
  if (flags.vectors.table || flags.vectors.layer)
    throw ConfigError("--table and --layer need --similar or --questions");
  const bool by_file = flags.by == "file";
  const Names kept = flags.by && !by_file ? Names{*flags.by} : Names();
  const DatasetPtr data = flags.data.empty()
                              ? open_validation_data(model, kept, log)
                              : open_other_data(absolute_paths(flags.data), model.job, {.kept = kept}, log);
  require_own_input({data->files.front().path()}, placement);
  Settings settings = settings_of(model.job);
  settings["the checkpoint's step"] = std::to_string(model.checkpoint.state().step);
  if (placement.kind != Placement::Kind::kAlone) add_files(settings, model.job, {{"--data", data->files}});

  settings["--by"] = flags.by.value_or("nothing");
  EvalResult result;
  std::vector<Segment> segments;
  Cluster cluster(placement, cluster_flags, model.job.cluster, std::move(settings), model.run_directory(), log);
  cluster.run_worker([&] {
    Runtime runtime(model.job, Access::kRead, cluster, log);
    model.load_into(runtime.context());
    HealthChecks health(log);
    Breakdown breakdown(model.job.eval, by_file);
    result = evaluate(runtime.context(), runtime.model(), data, model.job.eval, health, "evaluated",
                      [&](const Batch& batch, const Outputs& outputs) {
                        if (flags.by) breakdown.add(batch, outputs);
                      });
    if (flags.by) segments = breakdown.finish(runtime.context().group);
  });
  report.silent = placement.rank > 0;
  report.json = {{"rows", result.totals.rows},
                 {"workers", placement.workers},
                 {"rows_skipped", result.totals.skipped},
                 {"checkpoint", model.checkpoint.directory().string()}};
  write_metrics(result.metrics, report.json);
  report.text = fmt::format("{}\n{}\n", count_of(result.totals.rows, "row"), tabulate(result.metrics));
  if (!flags.by) return;
  report.text += "\n" + tabulate(segments, *flags.by) + "\n";
  report.json["segments"] = Json::array();
  for (const Segment& segment : segments) {
    write_metrics(segment.metrics,
                  report.json["segments"].emplace_back(Json{{"value", segment.value}, {"rows", segment.rows}}));
  }
}

}  // namespace rectool
