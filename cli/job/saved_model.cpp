#include "cli/job/saved_model.h"

#include <array>

#include "cli/job/continuation.h"
#include "cli/job/settings.h"

namespace rectool {
namespace {

// A run of format 1 has no state, and must open as it did. Its last checkpoint tells whether training came to an end.
bool has_stopped_short(const RunDirectory& run, const Checkpoint& chosen) {
  const StopReason reason = chosen.state().stop_reason;
  return (reason == StopReason::kNone || reason == StopReason::kInterrupted) &&
         chosen.state().step == run.checkpoint_steps().back();
}

void require_open_to_scoring(const Node& typed) {
  for (const auto& entry : typed.flatten()) {
    const std::string& key = entry.first;
    if (key == "output" || (scope_of(key).changed_by & kScoring) != 0) continue;
    const Names open = keys_open_to_scoring();
    throw ConfigError("--set: {} cannot be set for a saved model{}\n  these can: {}", quote(key), suggestion(key, open),
                      list_names(open, SIZE_MAX));
  }
}

// A config file may describe a whole job. Only the keys that are open to scoring are taken from it.
Node scoring_config(const Checkpoint& checkpoint, const ModelRequest& request) {
  require_open_to_scoring(request.config.typed_alone());
  request.config.refuse_stored_command();
  const Node given = request.config.merged();
  const Node* command = given.find_dotted("data.pipe_command");
  if (command != nullptr && is_same_file(command->base, run_of(checkpoint))) refuse_unless_typed(*command);

  Node config = inherited_config(checkpoint.config(), kScoring);
  // These two formats are always told from the file, so the new data may have another.
  if (const Node* format = config.find_dotted("data.format");
      format != nullptr && !request.data.empty() && (format->text == "parquet" || format->text == "jsonl"))
    config.erase_dotted("data.format");
  // Whoever gives one of these keys describes that matter anew, so its options start from their defaults.
  const auto reset_with = [&](std::string_view key, const Names& options) {
    if (given.find_dotted(key) == nullptr) return;
    for (const std::string& option : options) config.erase_dotted(option);
  };
  reset_with("data.format",
             {"data.delimiter", "data.quote", "data.escape", "data.decimal", "data.columns", "data.skip_lines"});
  reset_with("data.on_bad_row", {"data.max_bad_fraction"});
  reset_with("eval.metrics", {"eval.group_by", "eval.threshold"});
  // The run's own choice of a metric stands, unless there are now other metrics.
  if (given.find_dotted("eval.metrics") == nullptr && given.find_dotted("eval.k") == nullptr)
    inherit_if_absent(config, checkpoint.config(), {"train.monitor"});
  // The saved rate was that of the run's own validation files.
  if (!request.data.empty()) config.erase_dotted("eval.negative_sample_rate");
  for (const std::string& key : keys_open_to_scoring()) {
    const Node* value = given.find_dotted(key);
    if (value == nullptr) continue;
    // A side file that is not named again stays.
    if (key != "data.join") config.set_dotted(key, *value);
    for (const Node& join : key == "data.join" ? value->items : NodeList())
      config.child("data").child("join").set(join.key, join);
  }
  return config;
}

std::optional<std::string> withheld_command(const SavedModel& model) {
  const Node saved = model.checkpoint.config();
  const Node* command = saved.find_dotted("data.pipe_command");
  return command == nullptr || model.job.data.reading.pipe ? std::nullopt : std::optional(command->text);
}

// A refitted model has seen its run's held-out rows, so those are measured with the model that it was made from.
Checkpoint checkpoint_for(const ModelRequest& request, Purpose purpose, Log& log) {
  const RunDirectory run = find_run(request);
  Checkpoint chosen = choose_checkpoint(run, request.checkpoint, purpose, log);
  const std::optional<Refit> refit = chosen.state().refit;
  if (!refit || purpose != Purpose::kMeasure || !request.data.empty() || request.checkpoint || run.is_checkpoint())
    return chosen;
  log.info("the final model was refitted on the held-out rows, so this measures the one before it");
  return run.checkpoint(std::to_string(refit->validated_step));
}

}  // namespace

RunDirectory find_run(const ModelRequest& request) {
  if (request.run) return RunDirectory(std::filesystem::absolute(*request.run).lexically_normal());
  const std::optional<Path> output = output_of(request.config.merged());
  if (!output) throw ConfigError("name the run with --run DIR, or give a config that has `output`");
  return RunDirectory(*output);
}

Checkpoint choose_checkpoint(const RunDirectory& run, const std::optional<std::string>& which, Purpose purpose,
                             Log& log) {
  if (which || run.is_checkpoint()) return run.checkpoint(which);
  const std::optional<RunState> state = run.state();
  Checkpoint chosen = run.checkpoint();
  // A finished run is short of its end too, if its last checkpoint has been deleted.
  const bool has_ended = !state || state == RunState::kFinished;
  if (has_ended && !has_stopped_short(run, chosen)) return chosen;

  const char* how = !state                         ? "did not finish"
                    : state == RunState::kFinished ? "has lost its final checkpoint"
                    : state == RunState::kTraining ? "is still training"
                    : state == RunState::kFailed   ? "failed"
                                                   : "was interrupted";
  if (purpose != Purpose::kServe && (has_ended || state == RunState::kTraining || purpose == Purpose::kMeasure)) {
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

SavedModel::SavedModel(ModelRequest wanted, Purpose purpose, Log& log)
    : request(std::move(wanted)),
      checkpoint(checkpoint_for(request, purpose, log)),
      job(read_saved_job(checkpoint, scoring_config(checkpoint, request))) {
  announce_command(job, log);
  if (const std::optional<std::string> command = withheld_command(*this); command && !request.data.empty()) {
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
  if (context.group.is_leader()) log_loaded(checkpoint.load_for_inference(context.store), context.log);
  context.store.share_imported();
}

void SavedModel::log_loaded(uint64_t table_rows, Log& log) const {
  log.info("loaded {}: step {}, {}", shown(checkpoint.directory()), with_commas(checkpoint.state().step),
           count_of(table_rows, "table row"));
}

}  // namespace rectool
