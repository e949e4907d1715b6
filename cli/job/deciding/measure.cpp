#include "cli/job/deciding/measure.h"

#include "eval/uncertainty/kept_rows.h"

namespace rectool {
namespace {

Names kept_for(const std::optional<std::string>& unit) { return unit ? Names{*unit} : Names(); }

KeptRows::Score scorer_of(Runtime& runtime, const Schema& schema) {
  return [&](const Batch& batch) -> const Outputs& {
    Model& model = runtime.model();
    return model.predict(batch, runtime.context().store.pull(model.keys_of(batch), Access::kRead), schema);
  };
}

std::vector<ColumnImportance> importance_for_labels(const SavedModel& model, const Names& lists, Log& log) {
  const std::vector<ColumnGroup> groups = column_groups(model.job.data.schema, lists);
  std::vector<ColumnImportance> importance;
  with_model_and_data(
      model, kept_for(unit_column(model.job)), {}, {}, log, [&](Runtime& runtime, const DatasetPtr& data) {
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
            [&](const Names& slots, uint64_t seed) {
              return kept.measure_permuted(slots, seed, model.job.eval, score);
            },
            log);
      });
  return importance;
}

}  // namespace

std::optional<std::string> unit_column(const Job& job) {
  const HoldoutRule& rule = job.data.holdout_by;
  return job.data.holdout > 0 && rule.kind == HoldoutRule::Kind::kGroup ? rule.column : job.eval.group_by;
}

std::string describe_units(const Job& job, const std::optional<std::string>& column) {
  return job.data.schema.is_retrieval ? "users" : column ? "values of " + quote(*column) : "rows";
}

Measurement measure_folds(const SavedModel& model, const std::optional<std::string>& unit, ListJudge::Users users,
                          Log& log) {
  if (model.job.data.schema.is_retrieval) {
    ListTest test(model, {}, log);
    SavedRecommender recommender(test.towers(), session_options(model.job));
    return {test.split(), test.judge().measure_folds(*recommender, users)};
  }
  Measurement measured;
  with_model_and_data(model, kept_for(unit), {}, {}, log, [&](Runtime& runtime, const DatasetPtr& data) {
    HealthChecks health(log);
    RowFolds folds(model.job.eval);
    evaluate(runtime.context(), runtime.model(), data, model.job.eval, health, "evaluated",
             [&](const Batch& batch, const Outputs& outputs) { folds.add(batch, outputs, units_of(batch)); });
    measured = {data->split_name(), folds.measure()};
  });
  return measured;
}

std::vector<ColumnImportance> find_importance(const SavedModel& model, const Names& groups, const ListFilters& filters,
                                              Log& log) {
  if (!model.job.data.schema.is_retrieval) return importance_for_labels(model, groups, log);
  ListTest test(model, filters, log);
  FrozenTowers& towers = test.towers();
  const auto measure = [&](const Names& slots, uint64_t seed) {
    towers.inputs.permute(slots, towers.histories, seed);
    SavedRecommender recommender(towers, session_options(model.job));
    return test.judge().measure_folds(*recommender, ListJudge::Users::kKnown);
  };
  return measure_importance(column_groups(towers.inputs.schema(), groups), model.job.monitor, measure, log);
}

}  // namespace rectool
