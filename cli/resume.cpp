#include "cli/resume.h"

#include <array>

#include "core/train/trainer.h"

namespace rectool {
namespace {

constexpr std::string_view kStartAfresh = "undo the change, or start again with --overwrite or another --output";

// The length of training, how it is run and watched, and where the files are. What is in them is checked apart.
constexpr std::array<std::string_view, 12> kFreeKeys{"train.epochs",
                                                     "train.max_steps",
                                                     "train.patience",
                                                     "train.threads",
                                                     "train.device",
                                                     "train.log_every",
                                                     "train.checkpoint_every",
                                                     "train.keep_checkpoints",
                                                     "data.train",
                                                     "data.valid",
                                                     "output",
                                                     "cluster."};

bool may_change(std::string_view key) {
  return key.ends_with(".vocab") || std::ranges::any_of(kFreeKeys, [&](std::string_view free) {
           return free.ends_with('.') ? key.starts_with(free) : key == free;
         });
}

void require_same_job(const Job& saved, const Job& job) {
  const auto refuse = [](std::string_view key, std::string_view before, std::string_view now) {
    throw ConfigError("cannot resume: {} was {} and is now {}\n  {}", printable(key), before, now, kStartAfresh);
  };
  const auto same_list = [&](std::string_view key, const Names& before, const Names& now) {
    if (before != now) refuse(key, "[" + list_names(before) + "]", "[" + list_names(now) + "]");
  };
  same_list("data.label", names_of(saved.data.schema.labels), names_of(job.data.schema.labels));
  same_list("data.sparse", names_of(saved.data.schema.sparse), names_of(job.data.schema.sparse));
  same_list("data.dense", names_of(saved.data.schema.dense), names_of(job.data.schema.dense));
  same_list("model.type", {saved.resolved.find_dotted("model.type")->text}, {job.model.type});

  std::map<std::string, std::array<std::string, 2>> values;
  for (const size_t side : {0, 1}) {
    for (const auto& [key, value] : (side == 0 ? saved : job).resolved.flatten()) {
      values.try_emplace(key, std::array<std::string, 2>{"not set", "not set"}).first->second[side] = printable(value);
    }
  }
  for (const auto& [key, pair] : values) {
    if (pair[0] != pair[1] && !may_change(key)) refuse(key, pair[0], pair[1]);
  }
}

// Without `train.epochs` the default holdout is another, and a resume may add or drop that key.
void inherit_holdout(Node& config, const Node& saved) {
  if (config.find_dotted("data.holdout") != nullptr || config.find_dotted("data.valid") != nullptr) return;
  config.set_dotted("data.holdout", *saved.find_dotted("data.holdout"));
}

std::optional<Path> output_of(const Node& config) {
  Node resolved;
  return Section(config, resolved).path("output");
}

}  // namespace

TrainPlan plan_training(const TrainFlags& flags, Log& log) {
  Node config = gather_config(flags.config);
  const std::optional<Path> output = output_of(config);
  const bool resuming = flags.resume || flags.resume_or_start;
  if (resuming && !output) throw ConfigError("nothing to resume: name the run's directory with --output");

  const bool holds_run = output && RunDirectory(*output).holds_run();
  if (holds_run && !resuming && !flags.overwrite) {
    throw ConfigError(
        "{} already holds a run\n  add --resume to go on with it or --overwrite to replace it, or choose another "
        "--output",
        shown(*output));
  }
  if (!flags.resume && !(resuming && holds_run)) return {read_job(std::move(config), log)};

  Checkpoint checkpoint = RunDirectory(*output).checkpoint("last");
  const Node saved = saved_config(checkpoint);
  if (config.find_dotted("data.train") == nullptr && !flags.config.file) config = gather_config(flags.config, saved);
  inherit_holdout(config, saved);
  if (config.find_dotted("train.epochs") != nullptr && !flags.config.file && flags.config.data.empty()) {
    config.set_dotted("train.patience", {});  // the saved one no longer applies
  }

  Job job = read_job(std::move(config), log);
  const Job saved_job = read_saved_job(checkpoint, saved, log);
  require_same_job(saved_job, job);
  job.model.graph = saved_job.model.graph;
  job.model.as_graph = saved_job.model.as_graph;

  const StopReason done = reason_to_stop(job.train, checkpoint.state());
  if (flags.resume && done != StopReason::kNone && checkpoint.state().stop_reason != StopReason::kInterrupted &&
      std::filesystem::exists(RunDirectory(*output).result_file())) {
    throw ConfigError(
        "the run in {} has finished ({})\n  to train on, raise train.epochs, train.max_steps or train.patience",
        shown(*output), name_of(done));
  }
  return {std::move(job), std::move(checkpoint)};
}

void require_same_files(const Checkpoint& checkpoint, const JobRecord& now) {
  for (const auto& [key, before] : checkpoint.job().files) {
    // A validation file that has had no say yet may be corrected.
    if (key == "data.valid" && !checkpoint.state().best) continue;
    const std::vector<FileIdentity> after = now.files.contains(key) ? now.files.at(key) : std::vector<FileIdentity>();
    const auto [was, is] = std::ranges::mismatch(before, after);
    if (was == before.end() && is == after.end()) continue;
    const bool removed = was != before.end() && !find_named(after, was->name);
    const bool added = !removed && is != after.end() && (was == before.end() || !find_named(before, is->name));
    throw ConfigError("cannot resume: in {}, {} {}\n  {}", printable(key), (added ? is : was)->name,
                      removed ? "is gone"
                      : added ? "is new"
                              : "has changed",
                      kStartAfresh);
  }
}

}  // namespace rectool
