#include "cli/job/train_plan.h"

#include <array>

#include "cli/job/continuation.h"
#include "cli/job/recipe.h"
#include "cli/job/refit.h"
#include "cli/job/saved_model.h"
#include "cli/job/settings.h"
#include "core/train/trainer.h"

namespace rectool {
namespace {

constexpr std::string_view kStartAgain = "undo the change, or start again with --overwrite or another --output";

// The saved layers, not those that the preset expands to today.
void adopt_graph(Job& job, const Job& saved) {
  job.model.as_graph = saved.model.as_graph;
  if (job.word2vec) return;
  Node resolved;
  job.model.graph = read_model_config(Section(job.model.as_graph, resolved, "model"), job.data.schema).graph;
}

TrainPlan plan_continuation(const GivenConfig& given, Node config, const Path& parent_run, Log& log) {
  Checkpoint parent = choose_checkpoint(RunDirectory(parent_run), std::nullopt, Purpose::kContinue, log);
  const std::optional<Path> output = output_of(config);
  if (output && (is_same_file(*output, run_of(parent)) || is_within(*output, parent.directory()) ||
                 is_within(parent.directory(), RunDirectory(*output).checkpoints())))
    throw ConfigError("train.init_from: {} is also the output\n  give the new run a directory of its own",
                      shown(*output));
  const Node saved = parent.config();
  const Job saved_job = read_saved_job(parent, saved);
  if (saved_job.word2vec)
    throw ConfigError("train.init_from: word2vec cannot continue on new text, since its vocabulary is fixed");
  if (!given.file) config = continued_config(saved, given);
  if (leaves_training_open(config)) inherit_recipe(config, saved);
  inherit_model(config, saved);
  mark_added_slots(config, saved);
  Job job = read_job(std::move(config), log, JobStart::kSavedModel);
  if (const std::optional<std::string> change = forbidden_change(saved_job, job, kContinuing)) {
    throw ConfigError("cannot continue from {}: {}\n  undo the change, or train without train.init_from",
                      shown(parent_run), *change);
  }
  adopt_graph(job, saved_job);
  return {.job = std::move(job), .parent = std::move(parent), .saved_optimizers = saved_job.train.optimizers};
}

// Without `train.epochs` the default holdout is another, and a resume may add or drop that key.
void inherit_holdout(Node& config, const Node& saved) {
  if (config.find_dotted("data.holdout") != nullptr || config.find_dotted("data.valid") != nullptr) return;
  if (const Node* holdout = saved.find_dotted("data.holdout")) config.set_dotted("data.holdout", *holdout);
}

TrainPlan plan_resume(const GivenConfig& given, Node config, const RunDirectory& run, Log& log) {
  Checkpoint checkpoint = run.last_checkpoint();
  const uint64_t last_step = checkpoint.state().step;
  const Node saved = checkpoint.config();
  const Node* parent = saved.find_dotted("train.init_from");
  // The command line that started a run describes the whole job again. One that names only data says where it has
  // moved.
  const auto has = [&](std::string_view key) { return config.find_dotted(key) != nullptr; };
  const bool describes_job = given.file || (parent == nullptr && has("data.train") &&
                                            (has("data.label") || has("data.item") || has("model.type")));
  if (!describes_job) config = given.laid_over(inherited_config(saved, kResuming));
  if (parent != nullptr) {
    inherit_model(config, saved);
    if (!parent_of(config)) config.set_dotted("train.init_from", *parent);
  }
  inherit_holdout(config, saved);
  inherit_inferred(config, saved);
  inherit_recipe(config, saved);
  Job job = read_job(std::move(config), log, JobStart::kSavedModel);
  const Job saved_job = read_saved_job(checkpoint, saved);
  if (const std::optional<std::string> change = forbidden_change(saved_job, job, kResuming))
    throw ConfigError("cannot resume: {}\n  {}", *change, kStartAgain);
  adopt_graph(job, saved_job);
  // A refitted model has seen the held-out rows, so further training goes on from the checkpoint before it.
  if (const std::optional<Refit> refit = checkpoint.state().refit;
      refit && reason_to_stop(job.train, checkpoint.state()) == StopReason::kNone)
    checkpoint = Checkpoint(run.checkpoint_path(refit->last_step));
  return {.job = std::move(job),
          .last_step = last_step,
          .resumed = std::move(checkpoint),
          .saved_optimizers = saved_job.train.optimizers};
}

void require_unfinished(const TrainPlan& plan, const RunDirectory& run) {
  const TrainState& state = plan.resumed->state();
  const StopReason done = reason_to_stop(plan.job.train, state);
  if (done == StopReason::kNone || state.stop_reason == StopReason::kInterrupted ||
      is_refit_due(plan.job.train, state) || !std::filesystem::exists(run.result_file()))
    return;
  const char* key = done == StopReason::kMaxSteps        ? "max_steps"
                    : done == StopReason::kEarlyStopping ? "patience"
                                                         : "epochs";
  throw ConfigError("the run in {} has finished ({}) after {} and {}\n  to train on, raise train.{}", shown(run.path()),
                    name_of(done), count_of(state.epochs, "epoch"), count_of(state.own_steps(), "step"), key);
}

}  // namespace

TrainPlan plan_training(const GivenConfig& given, IfRunExists if_run_exists, bool is_leader, Log& log) {
  const bool may_resume = if_run_exists == IfRunExists::kResume || if_run_exists == IfRunExists::kResumeOrStart;
  const bool must_resume = if_run_exists == IfRunExists::kResume && is_leader;
  Node config = given.merged();
  const std::optional<Path> output = output_of(config);
  given.refuse_stored_command(may_resume ? output : std::nullopt);
  if (may_resume && !output) throw ConfigError("nothing to resume: name the run's directory with --output");

  const bool holds_run = output && RunDirectory(*output).holds_run();
  if (must_resume || (may_resume && holds_run)) {
    TrainPlan plan = plan_resume(given, std::move(config), RunDirectory(*output), log);
    if (must_resume) require_unfinished(plan, RunDirectory(*output));
    return plan;
  }
  if (is_leader && holds_run && if_run_exists == IfRunExists::kRefuse) {
    throw ConfigError(
        "{} already holds a run\n  add --resume to go on with it or --overwrite to replace it, or choose another "
        "--output{}",
        shown(*output), RunDirectory(*output).describe_overwritten());
  }
  const std::optional<Path> parent = parent_of(config);
  TrainPlan plan =
      parent ? plan_continuation(given, std::move(config), *parent, log) : TrainPlan{read_job(std::move(config), log)};
  plan.overwrites = if_run_exists == IfRunExists::kOverwrite;
  return plan;
}

void require_as_planned(const RunDirectory& run, const TrainPlan& plan) {
  const std::vector<uint64_t> steps = run.checkpoint_steps();
  if (plan.overwrites || steps.empty() || (plan.resumed && steps.back() == plan.last_step)) return;
  throw ConfigError("another rectool has just written to {}\n  run the command again", shown(run.path()));
}

void require_same_files(const Checkpoint& checkpoint, const JobFiles& now) {
  for (const auto& [key, before] : checkpoint.data()) {
    // A validation file may be corrected until it has chosen a best epoch.
    if (key == "data.valid" && !checkpoint.state().best) continue;
    const DataFiles after = now.contains(key) ? now.at(key) : DataFiles();
    if (!before.empty() && is_standard_input(before.front().name)) {
      throw ConfigError(
          "cannot resume: the run read standard input, which is not known to be the same again\n  start again with "
          "--overwrite or another --output");
    }
    const auto first_difference = std::ranges::mismatch(after, before, &DataFile::matches);
    const auto is = first_difference.in1;
    const auto was = first_difference.in2;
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
