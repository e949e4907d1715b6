#include "cli/job/data_check.h"

#include "cli/job/job_data.h"
#include "cli/job/parent_guard.h"
#include "cli/job/runtime.h"
#include "core/checkpoint/tensors.h"
#include "core/data/split/holdout_choice.h"
#include "core/train/label_order.h"
#include "eval/metrics/health.h"
#include "eval/profile/data_advice.h"
#include "eval/profile/group_leak.h"

namespace rectool {
namespace {

// Returns the number of rows.
uint64_t read_training_data(const Dataset& data, double holdout, DataProfile& profile, ThreadPool& pool,
                            const DataProfile::Watch& watch = {}) {
  const uint64_t rows = profile.add_training(data, holdout, pool, watch);
  if (rows == 0) profile.add_error({shown(data.files.front()), 0, "", shown(data.files.front()) + ": holds no rows"});
  return rows;
}

// `only_rows_are_bad` says that any errors are of single rows, which training may be allowed to skip.
bool is_trainable(const DataProfile& profile, const BadRowPolicy& policy, bool only_rows_are_bad, Log& log) {
  const bool skips =
      policy.skip && only_rows_are_bad && !too_many_skipped(policy, profile.bad_rows, profile.rows, true);
  if (skips) warn_of_skipped(log, profile.bad_rows, profile.rows, "");
  return profile.error_count == 0 || skips;
}

}  // namespace

DataCheck check_job_data(const Job& job, Log& log) {
  DataCheck check{DataProfile(job.data.schema)};
  DataProfile& profile = check.profile;
  ThreadPool pool(thread_count(job));
  const DatasetPtr train = open_dataset(job.data.train, job.data);
  describe_reading(*train, job, log);
  if (job.model.type == "esmm") require_click_before_conversion(*train);
  for (const Column& column : train->absent)
    profile.add_error({shown(train->files.front()), 0, column.name, describe_absent(*train, column)});
  const uint64_t rows = read_training_data(*train, job.data.holdout, profile, pool);
  if (!job.data.valid.empty() && profile.add_validation(*open_other_data(job.data.valid, job, {}, log), pool) == 0) {
    log.warn("empty_validation", "the validation data holds no rows, so its metrics will be undefined");
  }
  warn_of_data(profile, job.data.ignore, job.train.batch_size, log);
  warn_of_unmatched(job.data.schema, profile.unmatched, profile.valid_rows(), "checked", log);
  if (job.data.holdout > 0 && profile.valid_rows() > 0) {
    warn_of_group_leaks(sample_rows(*train), job.data, log);
    // Only these rules can fail.
    if (job.data.holdout_by.kind != HoldoutRule::Kind::kRandom)
      log.info("validation will be on {}",
               choose_holdout(*train, job.data.holdout, job.data.holdout_by, {}, pool, log).name.description);
  }
  check.trainable = is_trainable(profile, job.data.bad_rows, train->absent.empty() && rows > 0, log);
  return check;
}

DataCheck check_against_run(const SavedModel& model, Log& log) {
  const Job& job = model.job;
  if (job.word2vec) throw ConfigError("--run: word2vec keeps no profile of its text");
  if (job.data.schema.is_retrieval)
    throw ConfigError(
        "--run: a model that retrieves items keeps no profile\n  measure it on the new events with `rectool eval`");
  const std::optional<RunProfile> trained = RunProfile::load(RunDirectory(model.run_directory()));
  if (!trained) {
    log.warn("no_profile",
             "{} has no profile.json, so the rows are checked but not compared; a run that continues it will have one",
             shown(model.run_directory()));
  }
  KeySets known_keys;
  const ModelFiles tensors = model.checkpoint.open_model();
  for (const TableLayout& table : job.model.graph->layout.tables) known_keys.push_back(read_keys(tensors, table));

  const DatasetPtr data = open_other_data(model.request.data, job, {}, log);
  ThreadPool pool(thread_count(job));
  DataCheck check{DataProfile(job.data.schema)};
  std::optional<ShiftDetector> detector;
  Names unread = job.data.ignore;
  if (job.data.schema.time) unread.push_back(*job.data.schema.time);
  if (trained) detector.emplace(*trained, *data, known_keys, unread);
  const uint64_t rows = read_training_data(*data, 0, check.profile, pool, [&](const Batch& batch) {
    if (detector) detector->add(batch);
  });
  check.shifts = detector ? detector->finish() : std::vector<Shift>();
  warn_of_shifts(*check.shifts, log);
  warn_of_unmatched(job.data.schema, check.profile.unmatched, check.profile.valid_rows(), "new", log);
  if (rows > 0) warn_of_parent_drop(model, *data, log);
  check.trainable = is_trainable(check.profile, job.data.bad_rows, rows > 0, log);
  return check;
}

}  // namespace rectool
