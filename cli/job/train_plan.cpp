#include "cli/job/train_plan.h"

#include <array>

#include "cli/job/continuation.h"
#include "cli/job/saved_model.h"
#include "core/train/trainer.h"

namespace rectool {
namespace {

constexpr std::string_view kStartAgain = "undo the change, or start again with --overwrite or another --output";

// The length of training, and how it is run and watched.
constexpr std::array<std::string_view, 10> kFreeKeys{
    "train.table_device",     "train.table_memory_gib", "train.precision", "train.epochs",
    "train.max_steps",        "train.patience",         "train.device",    "train.log_every",
    "train.checkpoint_every", "train.keep_checkpoints"};

bool binds_resume(std::string_view key) {
  return !key.starts_with("cluster.") && std::ranges::count(kFreeKeys, key) == 0;
}

// The saved layers, not those that the preset expands to today.
void adopt_graph(Job& job, const Job& saved) {
  job.model.graph = saved.model.graph;
  job.model.as_graph = saved.model.as_graph;
}

TrainPlan plan_continuation(const TrainFlags& flags, Node config, const Path& parent_run, Log& log) {
  Checkpoint parent = choose_checkpoint(RunDirectory(parent_run), std::nullopt, Purpose::kContinue, log);
  const std::optional<Path> output = output_of(config);
  if (output && (is_same_file(*output, run_of(parent)) || is_within(*output, parent.directory()) ||
                 is_within(parent.directory(), RunDirectory(*output).checkpoints())))
    throw ConfigError("train.init_from: {} is also the output\n  give the new run a directory of its own",
                      shown(*output));
  const Node saved = saved_config(parent);
  const Job saved_job = read_saved_job(parent, saved, log);
  if (saved_job.word2vec)
    throw ConfigError("train.init_from: word2vec cannot continue on new text, since its vocabulary is fixed");
  if (!flags.config.file) config = gather_config(flags.config, log, parent_as_base(saved, config));
  inherit_model(config, saved);
  Job job = read_job(std::move(config), log);
  if (const std::optional<std::string> change = first_change(saved_job, job, shapes_parameters)) {
    throw ConfigError("cannot continue from {}: {}\n  undo the change, or train without train.init_from",
                      shown(parent_run), *change);
  }
  adopt_graph(job, saved_job);
  return {.job = std::move(job),
          .parent = std::move(parent),
          .saved_optimizers = saved_job.train.optimizers,
          .overwrites = flags.overwrite};
}

// Without `train.epochs` the default holdout is another, and a resume may add or drop that key.
void inherit_holdout(Node& config, const Node& saved) {
  if (config.find_dotted("data.holdout") != nullptr || config.find_dotted("data.valid") != nullptr) return;
  if (const Node* holdout = saved.find_dotted("data.holdout")) config.set_dotted("data.holdout", *holdout);
}

}  // namespace

TrainPlan plan_training(const TrainFlags& flags, bool is_leader, Log& log) {
  const bool resuming = flags.resume || flags.resume_or_start;
  Node config = gather_config(flags.config, log);
  const std::optional<Path> output = output_of(config);
  refuse_stored_command(flags.config, resuming ? output : std::nullopt);
  if (resuming && !output) throw ConfigError("nothing to resume: name the run's directory with --output");

  const bool holds_run = output && RunDirectory(*output).holds_run();
  if (is_leader && holds_run && !resuming && !flags.overwrite) {
    throw ConfigError(
        "{} already holds a run\n  add --resume to go on with it or --overwrite to replace it, or choose another "
        "--output{}",
        shown(*output), RunDirectory(*output).describe_overwritten());
  }
  if (!(flags.resume && is_leader) && !(resuming && holds_run)) {
    if (const std::optional<Path> parent = parent_of(config))
      return plan_continuation(flags, std::move(config), *parent, log);
    return {.job = read_job(std::move(config), log), .overwrites = flags.overwrite};
  }

  Checkpoint checkpoint = RunDirectory(*output).last_checkpoint();
  const Node saved = saved_config(checkpoint);
  const Node* parent = saved.find_dotted("train.init_from");
  if (!flags.config.file && (parent != nullptr || config.find_dotted("data.train") == nullptr))
    config = gather_config(flags.config, log, saved_as_base(saved));
  if (parent != nullptr) {
    inherit_model(config, saved);
    if (!parent_of(config)) config.set_dotted("train.init_from", *parent);
  }
  inherit_holdout(config, saved);

  Job job = read_job(std::move(config), log);
  const Job saved_job = read_saved_job(checkpoint, saved, log);
  if (const std::optional<std::string> change = first_change(saved_job, job, binds_resume))
    throw ConfigError("cannot resume: {}\n  {}", *change, kStartAgain);
  adopt_graph(job, saved_job);

  const StopReason done = reason_to_stop(job.train, checkpoint.state());
  if (is_leader && flags.resume && done != StopReason::kNone &&
      checkpoint.state().stop_reason != StopReason::kInterrupted &&
      std::filesystem::exists(RunDirectory(*output).result_file())) {
    const char* key = done == StopReason::kMaxSteps        ? "max_steps"
                      : done == StopReason::kEarlyStopping ? "patience"
                                                           : "epochs";
    throw ConfigError("the run in {} has finished ({}) after {} and {}\n  to train on, raise train.{}", shown(*output),
                      name_of(done), count_of(checkpoint.state().epochs, "epoch"),
                      count_of(checkpoint.state().own_steps(), "step"), key);
  }
  return {.job = std::move(job), .resumed = std::move(checkpoint), .saved_optimizers = saved_job.train.optimizers};
}

void require_as_planned(const RunDirectory& run, const TrainPlan& plan) {
  const std::vector<uint64_t> steps = run.checkpoint_steps();
  if (plan.overwrites || steps.empty() || (plan.resumed && steps.back() == plan.resumed->state().step)) return;
  throw ConfigError("another rectool has just written to {}\n  run the command again", shown(run.path()));
}

void require_same_files(const Checkpoint& checkpoint, const JobFiles& now) {
  for (const auto& [key, before] : checkpoint.data()) {
    // A validation file that has had no say yet may be corrected.
    if (key == "data.valid" && !checkpoint.state().best) continue;
    const DataFiles after = now.contains(key) ? now.at(key) : DataFiles();
    if (!before.empty() && is_standard_input(before.front().name)) {
      throw ConfigError(
          "cannot resume: the run read standard input, which is not known to be the same again\n  start again with "
          "--overwrite or another --output");
    }
    const auto [is, was] = std::ranges::mismatch(after, before, &DataFile::matches);
    if (was == before.end() && is == after.end()) continue;
    const std::string name = is == after.end() ? "" : is->digest().name;
    const bool removed = was != before.end() && std::ranges::none_of(after, [&](const DataFile& file) {
                           return file.digest().name == was->name;
                         });
    const bool added = !removed && is != after.end() && (was == before.end() || !find_named(before, name));
    throw ConfigError("cannot resume: in {}, {} {}\n  {}", printable(key), added ? name : was->name,
                      removed ? "is gone"
                      : added ? "is new"
                              : "has changed",
                      kStartAgain);
  }
}

}  // namespace rectool
