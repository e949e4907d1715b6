#include "cli/job/retrieval/evaluate_lists.h"

#include "cli/job/retrieval/training_events.h"
#include "cli/job/runtime.h"
#include "core/data/events/event_reader.h"

namespace rectool {
namespace {

DatasetPtr open_later_events(const SavedModel& model) {
  const Job& job = model.job;
  const bool is_validation = model.request.data.empty();
  if (is_validation) require_validation_data(model);
  if (is_validation && !job.data.valid.empty()) model.require_readable_data();
  const std::vector<Path>& files = is_validation ? job.data.valid : model.request.data;
  return files.empty() ? nullptr : open_other_events(files, job.data);
}

ListEvalConfig ranking_with(const ListFilters& filters, const Job& job) {
  ListEvalConfig config = *job.eval.ranking;
  config.drops_seen = filters.drops_seen(job);
  return config;
}

LaterEvents read_later_events(const Job& job, const EventLog& events, const DatasetPtr& data, Log& log) {
  ThreadPool pool(thread_count(job));
  return validation_events(events, data, pool, log);
}

}  // namespace

ListTest::ListTest(const SavedModel& model, const ListFilters& filters, Log& log)
    : data_(open_later_events(model)),
      events_(load_saved_events(model, log)),
      histories_(events_, data_ ? Histories::Rows::kAll : Histories::Rows::kNotHeldOut),
      config_(ranking_with(filters, model.job)),
      test_set_(histories_, read_later_events(model.job, events_, data_, log), config_,
                filters.eligible_items(model.job, events_.items, histories_, log),
                model.request.data.empty() ? config_.validation_users : SIZE_MAX),
      towers_(model.checkpoint, model.job, events_, histories_) {}

ModelEvaluation evaluate_lists(const SavedModel& model, const ListFilters& filters, Log& log) {
  ListTest test(model, filters, log);
  const ListTestSet& test_set = test.test_set();
  SavedRecommender recommender(test.towers(), session_options(model.job));
  LocalGroup alone;
  ModelEvaluation result{.checkpoint = model.checkpoint.directory(),
                         .split = test.split(),
                         .overall = {.totals = {.rows = test_set.rows(), .skipped = test_set.skipped()},
                                     .metrics = test_set.measure(*recommender, alone)},
                         .lists = test_set.context()};
  warn_if_few_users(*result.lists, log);
  warn_if_baseline_wins(result.overall.metrics, *result.lists, model.job.monitor.key, log);
  return result;
}

}  // namespace rectool
