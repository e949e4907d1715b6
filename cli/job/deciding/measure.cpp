#include "cli/job/deciding/measure.h"

#include "cli/job/job_data.h"
#include "eval/uncertainty/kept_rows.h"

namespace rectool {
namespace {

// Other data need not have the column by which a run held rows out.
void divide_data(SavedModel& model, Part part, std::optional<std::string> group, Log& log) {
  const Job& job = model.job;
  if (group && !job.eval.ranking && !job.eval.group_by && !model.request.data.empty() &&
      std::ranges::count(open_other_data(model.request.data, job, {}, log)->names_seen, *group) == 0) {
    log.info("the data has no {}, so the intervals take its rows as independent", quote(*group));
    group.reset();
  }
  divide_rows(model.job, part, group);
}

KeptRows::Score scorer_of(Runtime& runtime, const Schema& schema) {
  return [&](const Batch& batch) -> const Outputs& {
    Model& model = runtime.model();
    return model.predict(batch, runtime.context().store.pull(model.keys_of(batch), Access::kRead), schema);
  };
}

std::vector<ColumnImportance> importance_for_labels(const SavedModel& model, const Names& lists, Log& log) {
  const std::vector<ColumnGroup> groups = column_groups(model.job.data.schema, lists);
  std::vector<ColumnImportance> importance;
  with_model_and_data(model, {}, {}, {}, log, [&](Runtime& runtime, const DatasetPtr& data) {
    const KeptRows::Score score = scorer_of(runtime, data->schema);
    KeptRows kept(data->schema);
    const ScoreTotals totals = score_dataset(runtime.context(), data, [&](const Batch& batch) -> const Outputs& {
      kept.add(batch);
      return score(batch);
    });
    if (const size_t rows = kept.finish(); rows < totals.rows)
      log.info("importance is measured on a sample of {}", count_of(rows, "row"));
    importance = measure_importance(
        groups, model.job.monitor,
        [&](const Names& slots, uint64_t seed) { return kept.measure_permuted(slots, seed, model.job.eval, score); },
        log);
  });
  return importance;
}

}  // namespace

Measurement measure_folds(SavedModel model, Part part, const std::optional<std::string>& group, Log& log) {
  divide_data(model, part, group, log);
  if (model.job.data.schema.is_retrieval) {
    ListTest test(model, {}, log);
    SavedRecommender recommender(test.towers(), session_options(model.job));
    // The trials of a search all know the same users.
    const ListTestSet::Users users = part == Part::kAll ? ListTestSet::Users::kAll : ListTestSet::Users::kKnown;
    return {test.split(), "users", test.test_set().measure_folds(*recommender, users)};
  }
  const std::optional<std::string>& unit = model.job.eval.group_by;
  Measurement measured;
  with_model_and_data(model, {}, {}, {}, log, [&](Runtime& runtime, const DatasetPtr& data) {
    HealthChecks health(log);
    RowFolds folds(model.job.eval);
    evaluate(runtime.context(), runtime.model(), data, model.job.eval, health, "evaluated",
             [&](const Batch& batch, const Outputs& outputs) { folds.add(batch, outputs); });
    measured = {data->split_name(), unit ? "values of " + quote(*unit) : "rows", folds.measure()};
  });
  return measured;
}

std::vector<ColumnImportance> find_importance(SavedModel model, const Names& groups, const ListFilters& filters,
                                              Log& log) {
  divide_data(model, Part::kAll, group_column(model.job), log);
  if (!model.job.data.schema.is_retrieval) return importance_for_labels(model, groups, log);
  ListTest test(model, filters, log);
  FrozenTowers& towers = test.towers();
  const auto measure = [&](const Names& slots, uint64_t seed) {
    towers.inputs.permute(slots, towers.histories, seed);
    SavedRecommender recommender(towers, session_options(model.job));
    return test.test_set().measure_folds(*recommender, ListTestSet::Users::kKnown);
  };
  return measure_importance(column_groups(towers.inputs.schema(), groups), model.job.monitor, measure, log);
}

}  // namespace rectool
