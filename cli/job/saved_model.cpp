#include "cli/job/saved_model.h"

#include <array>

namespace rectool {
namespace {

// How new data is read and judged, and on what. The rest of the config is the model's own.
constexpr std::array<std::string_view, 23> kOpenKeys{"data.columns",
                                                     "data.decimal",
                                                     "data.skip_lines",
                                                     "data.pipe_command",
                                                     "data.pipe_directory",
                                                     "cluster.data_split",
                                                     "cluster.timeout_s",
                                                     "cluster.startup_timeout_s",
                                                     "data.format",
                                                     "data.delimiter",
                                                     "data.on_bad_row",
                                                     "data.max_bad_fraction",
                                                     "eval.metrics",
                                                     "eval.group_by",
                                                     "eval.threshold",
                                                     "eval.positive_label",
                                                     "eval.negative_sample_rate",
                                                     "train.batch_size",
                                                     "train.threads",
                                                     "train.device",
                                                     "train.table_device",
                                                     "train.table_memory_gib",
                                                     "train.precision"};

RunDirectory find_run(const RunFlags& flags, const Node& given) {
  if (flags.run) return RunDirectory(std::filesystem::absolute(*flags.run).lexically_normal());
  const std::optional<Path> output = output_of(given);
  if (!output) throw ConfigError("name the run with --run DIR, or give a config that has `output`");
  return RunDirectory(*output);
}

// A run of format 1 has no state, and must open as it did. Its last checkpoint tells whether training came to an end.
bool has_stopped_short(const RunDirectory& run, const Checkpoint& chosen) {
  const StopReason reason = chosen.state().stop_reason;
  return (reason == StopReason::kNone || reason == StopReason::kInterrupted) &&
         chosen.state().step == run.checkpoint_steps().back();
}

Node adjusted_config(const Checkpoint& checkpoint, const RunFlags& flags, const Node& given) {
  for (const auto& entry : typed_settings(flags.config).flatten()) {
    if (entry.first.starts_with("data.columns.") || std::ranges::count(kOpenKeys, entry.first) > 0 ||
        entry.first == "output")
      continue;
    const Names open(kOpenKeys.begin(), kOpenKeys.end());
    throw ConfigError("--set: {} cannot be set for a saved model{}\n  these can: {}", quote(entry.first),
                      suggestion(entry.first, open), list_names(open));
  }
  Node config = saved_config(checkpoint);

  const auto clear_with = [&](std::string_view key, const Names& dependents) {
    if (given.find_dotted(key) == nullptr) return;
    for (const std::string& dependent : dependents) config.erase_dotted(dependent);
  };
  clear_with("data.format", {"data.delimiter", "data.decimal", "data.columns", "data.skip_lines"});
  // Whoever wrote the run directory must not get to run commands here.
  config.erase_dotted("data.pipe_command");
  config.erase_dotted("data.pipe_directory");
  config.erase_dotted("data.cache");  // Only training uses it.
  config.erase_dotted("data.cache_gib");
  clear_with("data.on_bad_row", {"data.max_bad_fraction"});
  clear_with("eval.metrics", {"eval.group_by", "eval.threshold"});
  if (!flags.data.empty()) config.erase_dotted("eval.negative_sample_rate");  // it was of the run's own validation
  config.erase_dotted("train.monitor");
  config.erase_dotted("cluster.data_split");
  // These were of the machine that trained.
  config.erase_dotted("train.threads");
  config.erase_dotted("train.device");
  erase_gpu_keys(config);
  refuse_stored_command(flags.config);
  if (const Node* command = given.find_dotted("data.pipe_command");
      command != nullptr && is_same_file(command->base, run_of(checkpoint))) {
    refuse_unless_typed(*command);
  }
  for (const std::string_view key : kOpenKeys) {
    if (const Node* value = given.find_dotted(key)) config.set_dotted(key, *value);
  }
  return config;
}

std::optional<std::string> withheld_command(const SavedModel& model) {
  const Node saved = saved_config(model.checkpoint);
  const Node* command = saved.find_dotted("data.pipe_command");
  return command == nullptr || model.job.data.text.pipe ? std::nullopt : std::optional(command->text);
}

}  // namespace

Checkpoint choose_checkpoint(const RunDirectory& run, const std::optional<std::string>& which, Purpose purpose,
                             Log& log) {
  if (which || run.is_checkpoint()) return run.checkpoint(which);
  const std::optional<RunState> state = run.state();
  Checkpoint chosen = run.checkpoint();
  if (state ? state == RunState::kFinished : !has_stopped_short(run, chosen)) return chosen;

  const char* how = !state                         ? "did not finish"
                    : state == RunState::kTraining ? "is still training"
                    : state == RunState::kFailed   ? "failed"
                                                   : "was interrupted";
  if (!state || state == RunState::kTraining || purpose == Purpose::kMeasure) {
    log.warn("run_unfinished", "the run in {} {}; this is its checkpoint of step {}{}", shown(run.path()), how,
             with_commas(chosen.state().step), run.describe_overwritten());
    return chosen;
  }
  throw ConfigError(
      "the run in {} {}, so it has no final model\n  finish it with `train --resume`, or take what it has with {}{}",
      shown(run.path()), how,
      purpose == Purpose::kContinue ? "--init-from " + shown(chosen.directory()) : "--checkpoint last",
      run.describe_overwritten());
}

SavedModel::SavedModel(const RunFlags& flags, Purpose purpose, Log& log)
    : config_file(flags.config.file),
      request(gather_run_request(flags.config)),
      checkpoint(choose_checkpoint(find_run(flags, request.config), flags.checkpoint, purpose, log)),
      job(read_saved_job(checkpoint, adjusted_config(checkpoint, flags, request.config), log)) {
  announce_command(job, log);
  if (const std::optional<std::string> command = withheld_command(*this); command && !flags.data.empty()) {
    log.info("the data is read as it is; the run's own went through {}, which --set data.pipe_command would run",
             quote(*command));
  }
}

void SavedModel::require_readable_data() const {
  if (const std::optional<std::string> command = withheld_command(*this)) {
    throw ConfigError(
        "the run's data goes through the command {}, and a command from a run directory is never run\n  if you trust "
        "it, give it with --set data.pipe_command=... or -c; or name other data with --data",
        quote(*command));
  }
}

void SavedModel::load_into(const RunContext& context) const {
  if (context.group.is_leader()) {
    const uint64_t rows = checkpoint.load_for_inference(context.store);
    context.log.info("loaded {}: step {}, {}", shown(checkpoint.directory()), with_commas(checkpoint.state().step),
                     count_of(rows, "table row"));
  }
  context.store.share_imported();
}

std::vector<Path> absolute_paths(const Names& arguments) {
  std::vector<Path> paths;
  for (const std::string& argument : arguments) {
    if (argument.empty()) throw ConfigError("--data: a path must not be empty");
    paths.push_back(is_standard_input(argument) ? Path(argument)
                                                : std::filesystem::absolute(argument).lexically_normal());
  }
  return paths;
}

}  // namespace rectool
