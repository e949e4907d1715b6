#include "cli/job/training.h"

#include <nlohmann/json.hpp>

#include <numeric>

#include "cli/job/parent_guard.h"
#include "cli/job/shuffling.h"
#include "core/checkpoint/checkpointer.h"
#include "core/data/history/past_reader.h"
#include "core/data/order/order_check.h"
#include "core/scoring/frozen_model.h"
#include "core/train/data_share.h"
#include "core/train/graph_learner.h"
#include "core/word2vec/word_learner.h"
#include "eval/profile/group_leak.h"
#include "eval/profile/label_leak.h"
#include "eval/profile/run_profile.h"
#include "eval/watch/health_observer.h"
#include "eval/watch/join_observer.h"
#include "eval/watch/loss_curve.h"
#include "eval/watch/parent_drop.h"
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

// Unlike for validation, its negative rows keep the weight that training gives them.
DatasetPtr held_out_side(const Dataset& train) {
  auto held_out = std::make_shared<Dataset>(train);
  held_out->split = Split::kHoldout;
  return held_out;
}

}  // namespace

Training::Training(const TrainPlan& plan, const ClusterConfig& pace, const JobFiles& files, RunWriter* writer,
                   Cluster& cluster, TrainDisplay& display, Log& log)
    : plan_(plan),
      job_(plan.job),
      files_(files),
      writer_(writer),
      cluster_(cluster),
      display_(display),
      runtime_(job_, pace, Access::kTrain, cluster, log),
      context_(runtime_.context()),
      record_(record_of(job_)),
      health_(log) {}

TrainResult Training::train_graph(const JobData& opened) {
  context_.log.info("model {}:\n{}", job_.model.type, describe(*job_.model.graph));
  TrainState state = restore_state();
  rows_.emplace(context_.group, restore_history());
  return showing_failure([&] {
    // A resumed run has drawn its conclusions already, and standard input cannot be sampled.
    const bool is_new = state.own_steps() == 0 && !state.keeps_format_1_rows;
    const bool is_sampled = is_new && !is_piped_in(opened.train->files);
    const std::optional<std::string> ordered_by = is_sampled ? inspect_sample(*opened.train) : std::nullopt;

    JobData data = hold_out({with_block_index(opened.train, context_), with_block_index(opened.valid, context_)}, job_,
                            state, rows_->parent(), context_);
    if (data.valid) context_.log.info("validation is on {}", data.valid->split_name().description);
    if (is_new) rows_->add_files(data.train->files, data.train->holdout.get());
    const std::shared_ptr<const PastRows> past = share_past_rows(data.train);
    if (past) {
      // Held-out rows are in no history, just as the rows of new data will be in none.
      const auto trained = std::make_shared<const PastRows>(past->without_held_out());
      data = {with_past(data.train, trained), with_past(data.valid, trained)};
    }
    if (plan_.parent) guard_parent(data, state);

    Admission train = admit_common_keys(context_, data.train);
    train.data = shuffle_if_ordered(train.data, job_, ordered_by, state, context_);
    GraphLearner learner(context_, runtime_.model(), job_.train, train.data, job_.data.shuffle != Shuffle::kNone);
    std::optional<LabelEvaluator> evaluator;
    if (data.valid) evaluator.emplace(context_, runtime_.model(), data.valid, job_.eval, health_);
    TrainResult result = run_learner(learner, state, job_.data.schema, train, evaluator ? &*evaluator : nullptr);
    if (is_refit_due(job_.train, result.state)) {
      run_refit(result, data.train.get(), [&](const TrainConfig& config) {
        const DatasetPtr held_out = admit_common_keys(context_, with_past(held_out_side(*data.train), past)).data;
        return std::make_unique<GraphLearner>(context_, runtime_.model(), config,
                                              shuffle_if_ordered(held_out, job_, std::nullopt, result.state, context_),
                                              job_.data.shuffle != Shuffle::kNone);
      });
    }
    if (context_.group.is_leader()) result.tables = growth_of(result.state, context_.store);
    return result;
  });
}

// It is null unless the job builds histories. Rank 0 reads the rows, and keeps them for the checkpoints.
std::shared_ptr<const PastRows> Training::share_past_rows(const DatasetPtr& train) {
  const Schema& schema = job_.data.schema;
  if (!schema.builds_histories()) return nullptr;
  events_ = &stored_past_;
  if (context_.group.is_leader() && plan_.resumed) {
    stored_past_.bytes = plan_.resumed->load_events();
  } else if (context_.group.is_leader()) {
    const PastRows own = read_past_rows(train, context_.pool);
    stored_past_.bytes = plan_.parent ? own.after(*load_past_rows(*plan_.parent, schema)).to_bytes() : own.to_bytes();
  }
  auto past = std::make_shared<const PastRows>(
      PastRows::from_bytes(context_.group.broadcast_in_pieces(stored_past_.bytes), schema));
  context_.log.info("the histories have {} of {}", count_of(past->size(), "row"), count_of(past->users(), "user"));
  return past;
}

// Rank 0 reads it, since only rank 0 need see a resumed run's directory.
RowHistory Training::restore_history() const {
  RowHistory history;
  if (context_.group.is_leader() && plan_.resumed) history = plan_.resumed->load_history();
  if (context_.group.is_leader() && plan_.parent) {
    history.parent = plan_.parent->load_history().trained;
    history.trained = history.parent.only_files();
  }
  return RowHistory::from_bytes(context_.group.broadcast(history.to_bytes()));
}

// Warns of leaks, and gives the column by which the rows are ordered, if any. Rank 0 looks for all who share its files.
std::optional<std::string> Training::inspect_sample(const Dataset& data) const {
  std::string column;
  if (context_.group.is_leader() || context_.cluster.data_split == DataSplit::kNone) {
    const RowSample sample = sample_rows(data);
    if (context_.group.is_leader()) {
      DataProfile profile(job_.data.schema);
      profile.add_training(*sample.data, 0, context_.pool);
      warn_of_label_leaks(profile, context_.log);
      warn_of_group_leaks(sample, job_.data, context_.log);
    }
    if (job_.data.shuffle == Shuffle::kAll) column = find_ordered_column(sample).value_or("");
  }
  column = context_.group.first_given(column);
  return column.empty() ? std::nullopt : std::optional(column);
}

void Training::guard_parent(const JobData& data, TrainState& state) {
  if (!data.valid && is_piped_in(data.train->files)) return;
  const DatasetPtr scored = data.valid ? data.valid : sample_rows(*data.train, kRowsToScoreParent).data;
  state.parent_score = score_parent(job_, runtime_, scored, reference_metrics(plan_.parent->state()), run_, state.step);
}

void Training::run_refit(TrainResult& result, const Dataset* train, const MakeLearner& make_learner) {
  TrainState& state = result.state;
  result.signal = refit(job_.train, context_, make_learner, run_, rows_ ? &*rows_ : nullptr, state);
  if (result.signal != 0) {
    state.stop_reason = StopReason::kInterrupted;
    return;
  }
  if (train != nullptr) rows_->add_files(train->files, nullptr);
  Checkpointer(context_, run_, job_.data.schema, record_, files_, job_.train, state, rows_ ? &*rows_ : nullptr, events_)
      .after_run(state);
}

TrainResult Training::train_word2vec() {
  const Corpus corpus(*job_.word2vec, files_.at("data.train"), context_.cluster.data_split, context_.group,
                      context_.pool, context_.log);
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
                      count_of(cluster_.client()->servers(), "server"), name_of(context_.cluster.mode),
                      learner.describe_step());
  }
  context_.log.info("training on {}; the full config is in {}", runtime_.describe(), shown(run_.config_file()));
}

TrainResult Training::run_learner(Learner& learner, TrainState state, const Schema& schema, const Admission& train,
                                  Evaluator* evaluator) {
  log_start(learner);
  RunningMetrics metrics(context_, job_.eval);
  const std::unique_ptr<Observer> progress =
      display_.show_progress({job_, context_, run_, metrics, learner.unit()}, state);
  HealthObserver health_observer(context_, metrics, health_, job_.train.log_every, state);
  Expiry expiry(context_, schema, state.step);
  LossCurve loss_curve(run_.curves(), state);
  std::optional<RunProfiler> profiler;
  std::optional<JoinObserver> joins;
  std::optional<Validator> validator;
  Checkpointer checkpointer(context_, run_, schema, record_, files_, job_.train, state, rows_ ? &*rows_ : nullptr,
                            events_);
  // The checkpointer comes last, so that it saves what the others have changed.
  std::vector<Observer*> observers{&metrics, progress.get(), &health_observer, &expiry};
  if (context_.group.is_leader()) observers.push_back(&loss_curve);
  if (train.data) observers.push_back(&profiler.emplace(context_, train, run_, state.own_steps() > 0));
  if (rows_) observers.push_back(&*rows_);
  if (train.data && !schema.joins.empty()) observers.push_back(&joins.emplace(context_, schema));
  if (evaluator != nullptr)
    observers.push_back(&validator.emplace(context_, *evaluator, job_.train, job_.monitor, run_));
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
                     .time = TimeSpent::gather(trainer, state.step - before.step, cluster_, context_)};
  if (evaluator != nullptr) result.split = evaluator->split();
  if (const uint64_t rows = state.rows_trained - before.rows_trained; rows > 0)
    result.rows_per_second = static_cast<double>(rows) / trainer.stages().training();
  return result;
}

}  // namespace rectool
