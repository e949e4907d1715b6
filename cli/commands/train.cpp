#include <nlohmann/json.hpp>

#include "cli/job/train_plan.h"
#include "cli/launch/fleet.h"
#include "cli/output/progress.h"
#include "cli/output/run_page.h"
#include "cli/output/time_report.h"
#include "cli/output/train_report.h"
#include "core/checkpoint/checkpointer.h"
#include "core/checkpoint/run_writer.h"
#include "core/config/yaml.h"
#include "core/data/vocab_file.h"
#include "core/train/expiry.h"
#include "core/train/graph_learner.h"
#include "core/train/label_means.h"
#include "core/word2vec/word_learner.h"
#include "eval/profile/run_profile.h"
#include "eval/watch/loss_curve.h"
#include "eval/watch/validator.h"

namespace rectool {
namespace {

// How long a signal waits for data to come. A cluster can save only between steps, so it has more to wait for.
constexpr double kSecondsForDataAlone = 0.5;
constexpr double kSecondsForDataInCluster = 10;

TrainState restore(const TrainPlan& plan, const RunDirectory& run, const RunContext& context) {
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

std::shared_ptr<CacheDirectory> open_cache(const DataConfig& data, Log& log) {
  if (!data.cache) return nullptr;
  log.info("rows are cached in {}, as hidden files", shown(*data.cache));
  return std::make_shared<CacheDirectory>(*data.cache, data.cache_bytes, log);
}

// The parent's parameters and step, and nothing of its place in its data.
TrainState inherit(const TrainPlan& plan, const RunContext& context) {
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

void print_graph(const Job& job, Report& report) {
  if (job.word2vec) throw ConfigError("--print-graph: word2vec is one fused step, and has no layers");
  report.text = to_yaml(Node::map({{"model", job.model.as_graph}}));
  report.json["graph"] = report.text;
}

// A job's run, from where its learner has been made.
struct Training {
  const TrainPlan& plan;
  const Job& job;
  const JobFiles& files;
  RunWriter* writer;  // Rank 0 alone reads and writes the run's directory.
  Cluster& cluster;
  Runtime& runtime;
  const Stopwatch& wall_clock;
  JobRecord record = record_of(job);
  RunDirectory run{""};

  TrainState start_writing() const {
    const RunContext& context = runtime.context();
    TrainState state;
    if (plan.resumed) state = restore(plan, writer->run(), context);
    if (plan.parent) state = inherit(plan, context);
    plan.resumed ? writer->resume(state.step) : writer->start_new_run();
    state.inherited_rows.resize(context.store.layout().tables.size());
    state.dropped_rows.resize(state.inherited_rows.size());
    write_file(writer->run().config_file(), record.config);
    return state;
  }

  // Rank 0 tells the others where the job stands.
  TrainState take_up() {
    const RunContext& context = runtime.context();
    const TrainState started = writer != nullptr ? start_writing() : TrainState();
    const Json own = writer != nullptr ? Json{{"state", started}, {"run", writer->run().path().string()}} : Json();
    const Json shared = parse_json(context.group.broadcast(to_text(own)));
    run = writer != nullptr ? writer->run() : RunDirectory(shared["run"].get<std::string>());
    TrainState state = writer != nullptr ? started : shared["state"].get<TrainState>();
    if (state.step > 0) context.store.share_imported();
    return state;
  }

  void describe(const Learner& learner) const {
    Log& log = runtime.context().log;
    if (cluster.client() != nullptr) {
      log.info("worker {} of {}, with {} in {} mode: {}", cluster.group().rank(), cluster.group().size(),
               count_of(cluster.client()->servers(), "server"), job.resolved.find_dotted("cluster.mode")->text,
               learner.describe_step());
    }
    log.info("training on {}; the full config is in {}", runtime.describe(), shown(run.config_file()));
  }

  // Only rank 0's report is complete.
  void with_page(const Report& report, const std::function<void()>& work) const {
    cluster.group().is_leader() ? with_run_page(job, run, report.json, runtime.context().log, work) : work();
  }

  void complete(Learner& learner, TrainState state, const Schema& schema, const Admission& train,
                const DatasetPtr& valid, Report& report) const {
    const RunContext& context = runtime.context();
    describe(learner);
    HealthChecks health(context.log);
    Progress progress(job.train, job.eval, state, health, run, context, learner.unit());
    std::optional<Validator> validator;
    Checkpointer checkpointer(context, run, schema, record, files, job.train, state);
    Expiry expiry(context, schema, state.step);
    std::optional<RunProfiler> profiler;
    LossCurve loss_curve(run.curves(), state);
    std::vector<Observer*> observers{&progress, &expiry};
    if (context.group.is_leader()) observers.push_back(&loss_curve);
    if (train.data) observers.push_back(&profiler.emplace(context, train, run, state.own_steps() > 0));
    if (valid) {
      observers.push_back(
          &validator.emplace(context, runtime.model(), valid, job.train, job.eval, job.monitor, health, run));
    }
    observers.push_back(&checkpointer);

    const TrainState before = state;
    Trainer trainer(context, job.train, learner, std::move(observers));
    catch_stop_signals(context.group.size() == 1 ? kSecondsForDataAlone : kSecondsForDataInCluster);
    trainer.run(state);

    if (state.stop_reason == StopReason::kNoValidation) {
      context.log.warn("no_validation",
                       "stopped after one epoch, since nothing could say when to stop; set train.epochs");
    }
    const StageReport stages(trainer, state.step - before.step, cluster, context, job.word2vec.has_value());
    context.log.info("{}", stages.describe());
    if (state.stop_reason == StopReason::kInterrupted) report.exit_code = Interrupted(trainer.signal()).exit_code();
    write_result(state, run, trainer.stages(), state.rows_trained - before.rows_trained, wall_clock.seconds(),
                 report.json);
    stages.write(report.json);
    if (train.data && context.group.is_leader()) write_tables(state, context.store, report.json);
    report.text = describe_result(state, learner.unit(), report.json);
  }
};

void train_graph(Training& training, const JobData& data, Report& report) {
  const Job& job = training.job;
  const RunContext& context = training.runtime.context();
  context.log.info("model {}:\n{}", job.model.type, describe(*job.model.graph));
  const TrainState state = training.take_up();
  training.with_page(report, [&] {
    if (state.step == 0) start_at_label_means(context, *job.model.graph, *data.train);
    const Admission train = admit_common_keys(context, data.train);
    GraphLearner learner(context, training.runtime.model(), job.train, train.data, job.data.shuffle);
    training.complete(learner, state, job.data.schema, train, data.valid, report);
  });
}

void train_word2vec(Training& training, Report& report) {
  const TrainPlan& plan = training.plan;
  const Job& job = plan.job;
  const RunContext& context = training.runtime.context();
  const Corpus corpus(*job.word2vec, training.files.at("data.train"), context.cluster.data_split, context.group,
                      context.log);
  context.log.info("the text has {}", corpus.describe());
  // Where each worker has its own files, only rank 0's have been compared with the checkpoint's.
  if (plan.resumed && context.group.is_leader() && plan.resumed->load_words().words != corpus.vocabulary()->words) {
    throw ConfigError(
        "cannot resume: the workers' files give another vocabulary than the checkpoint's\n  give them the same text "
        "between them as before");
  }
  WordLearner learner(context, corpus, *job.word2vec, job.train);
  const TrainState state = training.take_up();
  training.with_page(
      report, [&] { training.complete(learner, state, {.vocabulary = corpus.vocabulary()}, {}, nullptr, report); });

  const std::vector<uint64_t> kept = context.group.gather_values(learner.words_kept());
  Json& json = report.json;
  json["vocabulary"] = corpus.vocabulary()->words.size();
  json["words_per_second"] = json["kept_words_per_second"] = json["rows_per_second"];
  if (json["rows_per_second"].is_null()) return;
  const uint64_t words = json["rows_trained"].get<uint64_t>() - state.rows_trained;
  json["kept_words_per_second"] = json["rows_per_second"].get<double>() *
                                  std::accumulate(kept.begin(), kept.end(), 0.0) / static_cast<double>(words);
}

}  // namespace

void train_command(const TrainFlags& flags, Log& log, Report& report) {
  if (flags.print_graph) {
    refuse_stored_command(flags.config);
    return print_graph(read_job(gather_config(flags.config, log), log), report);
  }
  const Stopwatch wall_clock;
  const ClusterFlags cluster_flags = resolve_fleet(flags.cluster);
  if (serve_if_no_worker(cluster_flags, log, report)) return;
  const Placement placement = find_placement(cluster_flags);
  const bool is_leader = placement.rank == 0;
  if (placement.shares_terminal()) log.silence();

  TrainPlan plan = plan_training(flags, is_leader, log);
  Job& job = plan.job;
  require_own_input(inputs_of(job).at("data.train"), placement);
  load_vocabularies(job.data.schema);
  const JobData data = job.word2vec ? JobData() : open_job_data(job, log, {.cache = open_cache(job.data, log)});
  const JobFiles files = files_of(job, data);
  if (plan.resumed && is_leader) require_same_files(*plan.resumed, files);

  const Path runs = std::filesystem::absolute("runs");
  std::optional<RunWriter> writer;
  if (is_leader) {
    job.output ? writer.emplace(*job.output, log) : writer.emplace(runs, job.model.type, log);
    require_as_planned(writer->run(), plan);
  }
  Settings settings = settings_of(job);
  add_files(settings, job, files);
  // Ranks that a launcher started cannot know the name of a new directory, so they meet beside it.
  const Path directory = placement.kind == Placement::Kind::kParent ? writer->run().path() : job.output.value_or(runs);
  Cluster cluster(placement, cluster_flags, job.cluster, std::move(settings), directory, log);
  cluster.run_worker([&] {
    Runtime runtime(job, Access::kTrain, cluster, log);
    Training training{plan, job, files, writer ? &*writer : nullptr, cluster, runtime, wall_clock};
    job.word2vec ? train_word2vec(training, report) : train_graph(training, data, report);
    write_warnings(log, report.json);
    if (!writer) return;
    write_file(writer->run().result_file(), to_text(report.json));
    writer->end(report.exit_code == 0 ? RunState::kFinished : RunState::kInterrupted);
  });
  report.silent = !is_leader;
}

}  // namespace rectool
