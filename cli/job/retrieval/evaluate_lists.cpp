#include "cli/job/retrieval/evaluate_lists.h"

#include "cli/job/retrieval/training_events.h"
#include "cli/job/runtime.h"
#include "core/data/events/event_reader.h"

namespace rectool {

ModelEvaluation evaluate_lists(const SavedModel& model, const ListFilters& filters, Log& log) {
  const Job& job = model.job;
  const bool is_validation = model.request.data.empty();
  if (is_validation) require_validation_data(model);
  if (is_validation && !job.data.valid.empty()) model.require_readable_data();
  const std::vector<Path>& files = is_validation ? job.data.valid : model.request.data;
  const DatasetPtr data = files.empty() ? nullptr : open_other_events(files, job.data);

  const EventLog events = load_saved_events(model, log);
  const Histories histories(events, data ? Histories::Rows::kAll : Histories::Rows::kNotHeldOut);
  RankingConfig config = *job.eval.ranking;
  config.drops_seen = filters.drops_seen(job);
  ThreadPool pool(thread_count(job));
  const ListJudge judge(histories, validation_events(events, data, pool, log), config,
                        filters.eligible_items(job, events.items, histories, log),
                        is_validation ? config.validation_users : SIZE_MAX);
  const FrozenTowers towers(model.checkpoint, job, events, histories);
  SavedRecommender recommender(towers, session_options(job));
  LocalGroup alone;
  ModelEvaluation result{.checkpoint = model.checkpoint.directory(),
                         .split = data ? data->split_name() : events.holdout,
                         .overall = {.totals = {.rows = judge.rows(), .skipped = judge.skipped()},
                                     .metrics = judge.measure(*recommender, alone)},
                         .lists = judge.context()};
  warn_if_baseline_wins(result.overall.metrics, *result.lists, job.monitor.key, log);
  return result;
}

}  // namespace rectool
