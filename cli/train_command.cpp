#include <nlohmann/json.hpp>

#include "cli/progress.h"
#include "cli/resume.h"
#include "cli/runtime.h"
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

void write_result(const TrainState& state, const RunDirectory& run, const StageClock& clock, uint64_t new_rows,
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
          {"rows_per_second", new_rows == 0 ? Json() : Json(static_cast<double>(new_rows) / clock.training_seconds())}};
  for (size_t stage = 0; stage < kStageNames.size(); ++stage)
    json["stages"][kStageNames[stage]] = clock.seconds()[stage];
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

}  // namespace

void train_command(const TrainFlags& flags, Log& log, Report& report) {
  if (flags.print_graph) return print_graph(read_job(gather_config(flags.config), log), report);
  const Stopwatch wall_clock;
  TrainPlan plan = plan_training(flags, log);
  Job& job = plan.job;
  load_vocabularies(job.data.schema);
  const JobData data = open_job_data(job, log);
  const JobRecord record = record_of(job);
  if (plan.resumed) require_same_files(*plan.resumed, record);

  const Runtime runtime(job, Access::kTrain, log);
  const Engine& engine = runtime.engine();
  RunDirectory run = job.output ? RunDirectory(*job.output) : RunDirectory::create_new(job.model.type);
  run.lock();
  log.info("model {}:\n{}", job.model.type, describe(*job.model.graph));
  TrainState state = plan.resumed ? restore(*plan.resumed, run, engine) : TrainState();
  run.rewind(plan.resumed ? std::optional(state.step) : std::nullopt);
  write_file(run.config_file(), record.config);
  log.info("training on {}; the full config is in {}", runtime.describe(), shown(run.config_file()));

  HealthWatch health(log);
  Progress progress(job.train, job.eval, state, health, run, log);
  Validator validator(engine, data.valid, job.train, job.eval, job.monitor, health, run);
  Checkpointer checkpointer(run, engine.store, job.data.schema, record, job.train, state.step);
  std::vector<Observer*> observers{&progress, &validator, &checkpointer};
  if (!data.valid) std::erase(observers, &validator);

  const uint64_t rows_before = state.rows_trained;
  Trainer trainer(engine, job.train, data.train, job.data.shuffle, std::move(observers));
  catch_stop_signals();
  trainer.run(state);

  if (state.stop_reason == StopReason::kNoValidation) {
    log.warn("no_validation", "stopped after one epoch, since nothing could say when to stop; set train.epochs");
  }
  log.info("{}", describe(trainer.clock()));
  write_result(state, run, trainer.clock(), state.rows_trained - rows_before, wall_clock.seconds(), report.json);
  write_warnings(log, report.json);
  write_file(run.result_file(), to_text(report.json));
  report.text = describe_result(state, report.json);
  if (state.stop_reason == StopReason::kInterrupted) report.exit_code = kSignalExit + engine.stop_signal;
}

}  // namespace rectool
