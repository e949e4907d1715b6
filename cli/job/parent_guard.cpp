#include "cli/job/parent_guard.h"

#include "core/data/history/past_reader.h"
#include "core/data/order/row_sample.h"
#include "core/scoring/session.h"
#include "eval/metrics/evaluation.h"
#include "eval/watch/parent_drop.h"
#include "eval/watch/validator.h"

namespace rectool {

Validation score_parent(const Job& job, Runtime& runtime, const DatasetPtr& data, const MetricValues& reference,
                        const RunDirectory& run, uint64_t step) {
  const RunContext& context = runtime.context();
  // New data is bound to have keys that the parent lacks, so the usual warnings would only mislead.
  SilentLog unheard;
  HealthChecks health(unheard);
  DropDetector detector(job.data.schema);
  const EvalResult result = evaluate(context, runtime.model(), data, job.eval, health, "validation",
                                     [&](const Batch& batch, const Outputs& outputs) { detector.add(batch, outputs); });
  detector.gather(context.group);
  Validation score{.step = step, .skipped = result.totals.skipped, .metrics = result.metrics};
  record_validation(context, run, score, data->split_name(), result);

  const std::optional<std::string> drop = detector.find_drop(reference, result.metrics);
  if (drop && !job.train.accepts_parent_drop) {
    throw DataError(
        "{}\n  check how the labels and columns of the new data were made; to train on it anyway, set "
        "train.on_parent_drop to warn",
        *drop);
  }
  if (drop) context.log.warn("parent_drop", "{}", *drop);
  return score;
}

void warn_of_parent_drop(const SavedModel& parent, const Dataset& data, Log& log) {
  const MetricValues reference = reference_metrics(parent.checkpoint.state());
  if (reference.empty() || is_piped_in(data.files)) return;
  const Job& job = parent.job;
  const auto model = std::make_shared<const FrozenModel>(parent.checkpoint);
  Session session(model, session_options(job));
  Evaluation evaluation(job.eval, Evaluation::Mode::kExact);
  DropDetector detector(job.data.schema);
  LocalGroup alone;
  const WorkerContext worker{alone, {}, session.pool(), log, job.train.batch_size};
  score_dataset(worker, with_past(sample_rows(data, kRowsToScoreParent).data, model->past()),
                [&](const Batch& batch) -> const Outputs& {
                  const Outputs& outputs = session.score(batch);
                  evaluation.add(&batch, outputs);
                  detector.add(batch, outputs);
                  return outputs;
                });
  if (const std::optional<std::string> drop = detector.find_drop(reference, evaluation.report()))
    log.warn("parent_drop", "{}; check how the labels and columns of the new data were made", *drop);
}

}  // namespace rectool
