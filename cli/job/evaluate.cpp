#include "cli/job/evaluate.h"

#include <unistd.h>

#include "cli/job/job_data.h"
#include "core/data/history/past_reader.h"
#include "core/scoring/frozen_model.h"
#include "core/train/data_share.h"

namespace rectool {
namespace {

// For a run with a holdout, it gives all the training data.
DatasetPtr open_validation_data(const SavedModel& model, const Names& kept, Log& log) {
  const Job& job = model.job;
  model.require_readable_data();
  if (!model.request.config.paddlerec_test_data.empty())
    return open_other_data(model.request.config.paddlerec_test_data, job, {.kept = kept}, log);
  if (!job.data.valid.empty()) return open_other_data(job.data.valid, job, {.kept = kept}, log);
  require_validation_data(model);
  DatasetPtr data = open_job_data(job, log, {.kept = kept}).train;
  if (!std::ranges::equal(data->files, model.checkpoint.data().at("data.train"), &DataFile::matches)) {
    throw DataError(
        "{}: the training data has changed, so its holdout is no longer the rows that were held out\n  name other data "
        "with --data",
        shown(job.data.train.front()));
  }
  return data;
}

void warn_if_trained_on(const DataFiles& files, const Checkpoint& checkpoint, Log& log) {
  if (is_piped_in(files)) return;
  const SeenRows trained = checkpoint.load_history().trained;
  const auto known = std::ranges::find_if(
      files, [&](const DataFile& file) { return trained.find_file(SeenRows::id_of(file.digest())) != nullptr; });
  if (known != files.end())
    log.warn("evaluated_on_history", "the model was trained on {}, so the metrics say little of new rows",
             shown(*known));
}

}  // namespace

void require_validation_data(const SavedModel& model) {
  const Job& job = model.job;
  if (!job.data.valid.empty()) return;
  if (job.data.holdout == 0) throw ConfigError("the run had no validation data\n  name some with --data");
  if (model.checkpoint.state().refit) {
    throw ConfigError(
        "this checkpoint was refitted on the run's held-out rows\n  name other data with --data, or leave out "
        "--checkpoint");
  }
}

void with_model_and_data(const SavedModel& model, const Names& kept, const Settings& settings, const Launch& launch,
                         Log& log, const std::function<void(Runtime&, const DatasetPtr&)>& work) {
  const Job& job = model.job;
  DatasetPtr data = model.request.data.empty() ? open_validation_data(model, kept, log)
                                               : open_other_data(model.request.data, job, {.kept = kept}, log);
  require_own_input({data->files.front().path()}, launch.placement);

  Settings all = settings_of(job);
  all.insert(settings.begin(), settings.end());
  all["the checkpoint's step"] = std::to_string(model.checkpoint.state().step);
  if (launch.placement.kind != Placement::Kind::kAlone) add_files(all, job, {{"--data", data->files}});

  // Evaluating leaves the run as it is. Its other processes log little, and their errors come through this one.
  std::optional<ScratchDirectory> logs;
  if (launch.placement.kind != Placement::Kind::kAlone) logs.emplace();
  const Path run = model.run_directory();
  const JobDirectories directories{.logs = logs ? logs->path() : Path(),
                                   .rendezvous = access(run.c_str(), W_OK) == 0 ? run : std::filesystem::current_path(),
                                   .checkpoint_roots = {model.checkpoint.directory()}};
  Cluster cluster(launch, job.cluster, std::move(all), directories, log);
  cluster.run_worker([&] {
    Runtime runtime(job, job.cluster, Access::kRead, cluster, log);
    model.load_into(runtime.context());
    data = with_block_index(data, runtime.context());
    std::shared_ptr<const PastRows> past = load_past_rows(model.checkpoint, job.data.schema);
    if (model.request.data.empty() && model.request.config.paddlerec_test_data.empty() && job.data.holdout > 0) {
      data = hold_out({data}, job, model.checkpoint.state(), model.checkpoint.load_history().parent, runtime.context())
                 .valid;
      if (past) past = std::make_shared<const PastRows>(past->without_held_out());
    }
    work(runtime, with_past(data, past));
  });
}

ModelEvaluation evaluate_model(const SavedModel& model, const std::optional<std::string>& by, const Launch& launch,
                               Log& log) {
  const Job& job = model.job;
  const bool by_file = by == "file";
  const Names kept = by && !by_file ? Names{*by} : Names();
  ModelEvaluation result{.checkpoint = model.checkpoint.directory(), .workers = launch.placement.workers, .by = by};
  with_model_and_data(model, kept, {{"--by", by.value_or("nothing")}}, launch, log,
                      [&](Runtime& runtime, const DatasetPtr& data) {
                        result.split = data->split_name();
                        HealthChecks health(log);
                        Breakdown breakdown(job.eval, by_file);
                        result.overall = evaluate(runtime.context(), runtime.model(), data, job.eval, health,
                                                  "evaluated", [&](const Batch& batch, const Outputs& outputs) {
                                                    if (by) breakdown.add(batch, outputs);
                                                  });
                        warn_of_weak_result(result.overall.health_signals, "evaluated", log);
                        if (!model.request.data.empty() && runtime.context().group.is_leader())
                          warn_if_trained_on(data->files, model.checkpoint, log);
                        if (by) result.segments = breakdown.finish(runtime.context().group);
                      });
  return result;
}

}  // namespace rectool
