#include "cli/job/training.h"

#include <nlohmann/json.hpp>
#include <numeric>

#include "core/checkpoint/checkpointer.h"
#include "core/train/graph_learner.h"
#include "core/train/label_means.h"
#include "core/word2vec/word_learner.h"
#include "eval/profile/run_profile.h"
#include "eval/watch/health_observer.h"
#include "eval/watch/loss_curve.h"
#include "eval/watch/validator.h"

namespace rectool {
namespace {

// This is how long a signal waits for data to come. A cluster can save only between steps, so it has more to wait for.
constexpr double kSecondsForDataAlone = 0.5;
constexpr double kSecondsForDataInCluster = 10;

TrainState load_resumed(const TrainPlan& plan, const RunDirectory& run, const RunContext& context) {
  const Checkpoint& checkpoint = *plan.resumed;
  TrainState state = checkpoint.state();
  const uint64_t rows = checkpoint.load_for_training(context.store, plan.saved_optimizers);
  context.log.info("resuming from {}: step {}, {} loaded", shown(checkpoint.directory()), with_commas(state.step),
                   count_of(rows, "table row"));
  if (state.best && !std::filesystem::exists(run.checkpoint_path(state.best->step))) {
    context.log.warn("best_checkpoint_missing",
                     "the checkpoint of the best epoch, {}, is gone; the best is chosen anew", state.best->epoch);
    state.best.reset();
    state.stale_epochs = 0;
  }
  return state;
}

// A new run takes its parent's parameters and step, but not the parent's place in the data.
TrainState load_parent(const TrainPlan& plan, const RunContext& context) {
  const Checkpoint& parent = *plan.parent;
  const uint64_t step = parent.state().step;
  const uint64_t rows = parent.load_for_training(context.store, plan.saved_optimizers);
  context.log.info("continuing from {}: step {}, {} loaded", shown(parent.directory()), with_commas(step),
                   count_of(rows, "table row"));
  TrainState state{.step = step, .parent = parent.directory().string(), .first_step = step};
  for (size_t table = 0; table < context.store.layout().tables.size(); ++table)
    state.inherited_rows.push_back(context.store.row_count(table));
  return state;
}

}  // namespace

Training::Training(const TrainPlan& plan, const JobFiles& files, RunWriter* writer, Cluster& cluster,
                   TrainDisplay& display, Log& log)
    : plan_(plan),
      job_(plan.job),
      files_(files),
      writer_(writer),
      cluster_(cluster),
      display_(display),
      runtime_(job_, Access::kTrain, cluster, log),
      context_(runtime_.context()),
      record_(record_of(job_)) {}

TrainResult Training::train_graph(const JobData& data) {
  context_.log.info("model {}:\n{}", job_.model.type, describe(*job_.model.graph));
  const TrainState state = restore_state();
  return showing_failure([&] {
    if (state.step == 0) start_at_label_means(context_, *job_.model.graph, *data.train);
    const Admission train = admit_common_keys(context_, data.train);
    GraphLearner learner(context_, runtime_.model(), job_.train, train.data, job_.data.shuffle);
    TrainResult result = run_learner(learner, state, job_.data.schema, train, data.valid);
    if (context_.group.is_leader()) result.tables = growth_of(result.state, context_.store);
    return result;
  });
}

TrainResult Training::train_word2vec() {
  const Corpus corpus(*job_.word2vec, files_.at("data.train"), context_.cluster.data_split, context_.group,
                      context_.log);
  context_.log.info("the text has {}", corpus.describe());
  // Where each worker has its own files, only rank 0's have been compared with the checkpoint's.
  if (plan_.resumed && context_.group.is_leader() && plan_.resumed->load_words().words != corpus.vocabulary()->words) {
    throw ConfigError(
        "cannot resume: the workers' files give another vocabulary than the checkpoint's\n  give them the same text "
        "between them as before");
  }
  WordLearner learner(context_, corpus, *job_.word2vec, job_.train);
  const TrainState state = restore_state();
  TrainResult result =
      showing_failure([&] { return run_learner(learner, state, {.vocabulary = corpus.vocabulary()}, {}, nullptr); });

  const std::vector<uint64_t> kept = context_.group.gather_values(learner.words_kept());
  result.words = {corpus.vocabulary()->words.size()};
  if (result.rows_per_second)
    result.words->kept_per_second = std::accumulate(kept.begin(), kept.end(), 0.0) / result.time.own().training();
  return result;
}

// Rank 0 loads any checkpoint, and tells the others where the job stands.
TrainState Training::restore_state() {
  const TrainState loaded = writer_ != nullptr ? start_writing() : TrainState();
  const Json own = writer_ != nullptr ? Json{{"state", loaded}, {"run", writer_->run().path().string()}} : Json();
  const Json shared = parse_json(context_.group.broadcast(to_text(own)));
  run_ = writer_ != nullptr ? writer_->run() : RunDirectory(shared["run"].get<std::string>());
  TrainState state = writer_ != nullptr ? loaded : shared["state"].get<TrainState>();
  if (state.step > 0) context_.store.share_imported();
  return state;
}

TrainState Training::start_writing() {
  TrainState state;
  if (plan_.resumed) state = load_resumed(plan_, writer_->run(), context_);
  if (plan_.parent) state = load_parent(plan_, context_);
  plan_.resumed ? writer_->resume(state.step) : writer_->start_new_run();
  state.inherited_rows.resize(context_.store.layout().tables.size());
  state.dropped_rows.resize(state.inherited_rows.size());
  write_file(writer_->run().config_file(), record_.config);
  return state;
}

TrainResult Training::showing_failure(const std::function<TrainResult()>& work) {
  try {
    return work();
  } catch (...) {
    if (context_.group.is_leader()) display_.show_failure(job_, run_);
    throw;
  }
}

void Training::log_start(const Learner& learner) const {
  if (cluster_.client() != nullptr) {
    context_.log.info("worker {} of {}, with {} in {} mode: {}", context_.group.rank(), context_.group.size(),
                      count_of(cluster_.client()->servers(), "server"), job_.resolved.find_dotted("cluster.mode")->text,
                      learner.describe_step());
  }
  context_.log.info("training on {}; the full config is in {}", runtime_.describe(), shown(run_.config_file()));
}

TrainResult Training::run_learner(Learner& learner, TrainState state, const Schema& schema, const Admission& train,
                                  const DatasetPtr& valid) {
  log_start(learner);
  HealthChecks health(context_.log);
  RunningMetrics metrics(context_, job_.eval);
  const std::unique_ptr<Observer> progress =
      display_.show_progress({job_, context_, run_, metrics, learner.unit()}, state);
  HealthObserver health_observer(context_, metrics, health, job_.train.log_every, state);
  Expiry expiry(context_, schema, state.step);
  LossCurve loss_curve(run_.curves(), state);
  std::optional<RunProfiler> profiler;
  std::optional<Validator> validator;
  Checkpointer checkpointer(context_, run_, schema, record_, files_, job_.train, state);

  // The checkpointer comes last, so that it saves what the others have changed.
  std::vector<Observer*> observers{&metrics, progress.get(), &health_observer, &expiry};
  if (context_.group.is_leader()) observers.push_back(&loss_curve);
  if (train.data) observers.push_back(&profiler.emplace(context_, train, run_, state.own_steps() > 0));
  if (valid)
    observers.push_back(
        &validator.emplace(context_, runtime_.model(), valid, job_.train, job_.eval, job_.monitor, health, run_));
  observers.push_back(&checkpointer);

  const TrainState before = state;
  Trainer trainer(context_, job_.train, learner, std::move(observers));
  catch_stop_signals(context_.group.size() == 1 ? kSecondsForDataAlone : kSecondsForDataInCluster);
  trainer.run(state);
  if (state.stop_reason == StopReason::kNoValidation)
    context_.log.warn("no_validation",
                      "stopped after one epoch, since nothing could say when to stop; set train.epochs");

  TrainResult result{.run = run_,
                     .state = state,
                     .signal = state.stop_reason == StopReason::kInterrupted ? trainer.signal() : 0,
                     .time = TimeSpent::gather(trainer, state.step - before.step, cluster_, context_.backend)};
  if (const uint64_t rows = state.rows_trained - before.rows_trained; rows > 0)
    result.rows_per_second = static_cast<double>(rows) / trainer.stages().training();
  return result;
}

}  // namespace rectool
