#include <nlohmann/json.hpp>

#include "cli/progress.h"
#include "cli/resume.h"
#include "cli/stage_report.h"
#include "core/checkpoint/checkpointer.h"
#include "core/config/yaml.h"
#include "core/train/trainer.h"
#include "eval/validator.h"

namespace rectool {
namespace {

constexpr int kSignalExit = 128;

TrainState restore(const Checkpoint& checkpoint, const RunDirectory& run, const Engine& engine) {
  TrainState state = checkpoint.state();
  const uint64_t rows = checkpoint.load_for_training(engine.store);
  engine.log.info("resuming from {}: step {}, {} loaded", shown(checkpoint.directory()), with_commas(state.step),
                  count_of(rows, "table row"));
  if (state.best && !std::filesystem::exists(run.checkpoint_path(state.best->step))) {
    engine.log.warn("best_checkpoint_missing", "the checkpoint of the best epoch, {}, is gone; the best is chosen anew",
                    state.best->epoch);
    state.best.reset();
    state.stale_epochs = 0;
  }
  return state;
}

// The metrics of the checkpoint that stands for the run, if it was validated.
MetricValues result_metrics(const TrainState& state) {
  for (const std::optional<Validation>& validation : {state.best, state.latest}) {
    if (validation && validation->step == state.result_step()) return validation->metrics;
  }
  return {};
}

void write_result(const TrainState& state, const RunDirectory& run, const StageSeconds& stages, uint64_t new_rows,
                  double seconds, Json& json) {
  const std::optional<double> loss = state.last_epoch().mean_loss();
  // A held-out row is found to be bad only when it is validated.
  const uint64_t held_out = std::max(state.current.held_out, state.previous.held_out);
  const uint64_t held_out_bad = state.latest ? std::min(held_out, state.latest->skipped) : 0;
  json = {{"rows_trained", state.rows_trained},
          {"rows_skipped", std::max(state.current.skipped, state.previous.skipped) + held_out_bad},
          {"rows_held_out", held_out - held_out_bad},
          {"steps", state.step},
          {"epochs", state.epochs},
          {"best_epoch", state.best ? Json(state.best->epoch) : Json()},
          {"stop_reason", name_of(state.stop_reason)},
          {"output", run.path().string()},
          {"checkpoint", run.checkpoint_path(state.result_step()).string()},
          {"train_loss", loss ? Json(*loss) : Json()},
          {"seconds", seconds},
          {"rows_per_second", new_rows == 0 ? Json() : Json(static_cast<double>(new_rows) / stages.training())}};
  write_metrics(result_metrics(state), json);
}

std::string describe_result(const TrainState& state, const Json& result) {
  std::string text = fmt::format("trained {} in {} and {}", count_of(state.rows_trained, "row"),
                                 count_of(state.step, "step"), format_duration(result["seconds"]));
  if (result["rows_held_out"] > 0 || result["rows_skipped"] > 0) {
    text += fmt::format("; each epoch held out {} and skipped {}", with_commas(result["rows_held_out"]),
                        with_commas(result["rows_skipped"]));
  }
  text += fmt::format("\nstop reason: {}", name_of(state.stop_reason));
  if (state.stop_reason == StopReason::kEarlyStopping)
    text += fmt::format("; epoch {} was the best", state.best->epoch);
  if (state.stop_reason == StopReason::kInterrupted) text += "; go on with --resume";
  if (const MetricValues metrics = result_metrics(state); !metrics.empty())
    text += "\nvalidation:\n" + tabulate(metrics);
  return text + fmt::format("\nsaved in {}\n", shown(result["output"].get<std::string>()));
}

void print_graph(const Job& job, Report& report) {
  report.text = to_yaml(Node::map({{"model", job.model.as_graph}}));
  report.json["graph"] = report.text;
}

// Rank 0 alone reads and writes the run's directory, and tells the others where the job stands.
TrainState take_up(const TrainPlan& plan, const JobRecord& record, RunDirectory& run, const Engine& engine) {
  TrainState state;
  if (engine.group.leads()) {
    if (plan.resumed) {
      state = restore(*plan.resumed, run, engine);
      run.rewind(state.step);
    } else {
      run.start_afresh(engine.log);
    }
    write_file(run.config_file(), record.config);
  }
  const Json shared = parse_json(engine.group.broadcast(to_text({{"state", state}, {"run", run.path().string()}})));
  if (!engine.group.leads()) {
    state = shared["state"];
    run = RunDirectory(shared["run"].get<std::string>());
  }
  if (state.step > 0) engine.store.share_imported();
  return state;
}

void describe_cluster(const Job& job, Cluster& cluster, Log& log) {
  if (cluster.client() == nullptr) return;
  const size_t workers = cluster.group().size();
  const size_t batch = job.train.batch_size;
  log.info("worker {} of {}, with {} in {} mode: {}", cluster.group().rank(), workers,
           count_of(cluster.client()->servers(), "server"), job.resolved.find_dotted("cluster.mode")->text,
           job.cluster.mode == ClusterMode::kSync
               ? fmt::format("they share each batch of {} rows, about {} each", batch, ceil_div(batch, workers))
               : fmt::format("each takes batches of {} rows", batch));
}

void train(const TrainPlan& plan, const JobData& data, const JobRecord& record, RunDirectory& run, Cluster& cluster,
           const Stopwatch& wall_clock, Log& log, Report& report) {
  const Job& job = plan.job;
  const Runtime runtime(job, Access::kTrain, cluster, log);
  const Engine& engine = runtime.engine();
  log.info("model {}:\n{}", job.model.type, describe(*job.model.graph));
  TrainState state = take_up(plan, record, run, engine);
  describe_cluster(job, cluster, log);
  log.info("training on {}; the full config is in {}", runtime.describe(), shown(run.config_file()));

  HealthWatch health(log);
  Progress progress(job.train, job.eval, state, health, run, engine);
  Validator validator(engine, data.valid, job.train, job.eval, job.monitor, health, run);
  Checkpointer checkpointer(engine, run, job.data.schema, record, job.train, state.step);
  std::vector<Observer*> observers{&progress, &validator, &checkpointer};
  if (!data.valid) std::erase(observers, &validator);

  const TrainState before = state;
  Trainer trainer(engine, job.train, data.train, job.data.shuffle, std::move(observers));
  catch_stop_signals();
  trainer.run(state);

  if (state.stop_reason == StopReason::kNoValidation) {
    log.warn("no_validation", "stopped after one epoch, since nothing could say when to stop; set train.epochs");
  }
  const StageReport stages(trainer.stages(), state.step - before.step, cluster, engine);
  log.info("{}", stages.describe());
  if (state.stop_reason == StopReason::kInterrupted) report.exit_code = kSignalExit + trainer.signal();
  if (!engine.group.leads()) return;
  write_result(state, run, trainer.stages(), state.rows_trained - before.rows_trained, wall_clock.seconds(),
               report.json);
  stages.write(report.json);
  write_warnings(log, report.json);
  write_file(run.result_file(), to_text(report.json));
  report.text = describe_result(state, report.json);
}

}  // namespace

void train_command(const TrainFlags& flags, Log& log, Report& report) {
  if (flags.print_graph) return print_graph(read_job(gather_config(flags.config), log), report);
  const Stopwatch wall_clock;
  const Placement placement = find_placement(flags.cluster);
  const bool leads = placement.rank == 0;
  if (placement.shares_terminal()) log.silence();

  TrainPlan plan = plan_training(flags, leads, log);
  Job& job = plan.job;
  load_vocabularies(job.data.schema);
  const JobData data = open_job_data(job, log);
  const JobRecord record = record_of(job);
  if (plan.resumed && leads) require_same_files(*plan.resumed, record);

  const Path runs = std::filesystem::absolute("runs");
  RunDirectory run =
      leads && !job.output ? RunDirectory::create_new(runs, job.model.type) : RunDirectory(job.output.value_or(runs));
  if (leads) claim(run, plan);
  Settings settings = settings_of(job);
  add_files(settings, job, record.files);
  // Ranks that a launcher started cannot know the name of a new directory, so they meet beside it.
  const Path directory = placement.kind == Placement::Kind::kParent ? run.path() : job.output.value_or(runs);
  Cluster cluster(placement, flags.cluster, job.cluster, std::move(settings), directory, log);
  cluster.take_part([&] { train(plan, data, record, run, cluster, wall_clock, log, report); });
  report.silent = !leads;
}

}  // namespace rectool
