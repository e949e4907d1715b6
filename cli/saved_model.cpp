#include "cli/saved_model.h"

#include <array>

#include "core/checkpoint/run_directory.h"

namespace rectool {
namespace {

// How new data is read and judged, and on what. The rest of the config is the model's own.
constexpr std::array<std::string_view, 17> kOpenKeys{
    "cluster.data_split", "cluster.timeout_s", "cluster.startup_timeout_s", "data.format",
    "data.delimiter",     "data.on_bad_row",   "data.max_bad_fraction",     "eval.metrics",
    "eval.group_by",      "eval.threshold",    "eval.positive_label",       "train.batch_size",
    "train.threads",      "train.device",      "train.table_device",        "train.table_memory_gib",
    "train.precision"};

Checkpoint find_checkpoint(const RunFlags& flags) {
  if (flags.run)
    return RunDirectory(std::filesystem::absolute(*flags.run).lexically_normal()).checkpoint(flags.checkpoint);
  const std::optional<Path> output = output_of(gather_config(flags.config));
  if (!output) throw ConfigError("name the run with --run DIR, or give a config that has `output`");
  return RunDirectory(*output).checkpoint(flags.checkpoint);
}

Node adjusted_config(const Checkpoint& checkpoint, const ConfigFlags& flags) {
  for (const auto& entry : gather_config({.overrides = flags.overrides}).flatten()) {
    if (std::ranges::count(kOpenKeys, entry.first) > 0 || entry.first == "output") continue;
    const Names open(kOpenKeys.begin(), kOpenKeys.end());
    throw ConfigError("--set: {} cannot be set for a saved model{}\n  these can: {}", quote(entry.first),
                      suggestion(entry.first, open), list_names(open));
  }
  Node config = saved_config(checkpoint);
  const Node given = gather_config(flags);
  const auto clear_with = [&](std::string_view key, const Names& dependents) {
    if (given.find_dotted(key) == nullptr) return;
    for (const std::string& dependent : dependents) config.erase_dotted(dependent);
  };
  clear_with("data.format", {"data.delimiter"});
  clear_with("data.on_bad_row", {"data.max_bad_fraction"});
  clear_with("eval.metrics", {"eval.group_by", "eval.threshold"});
  config.erase_dotted("train.monitor");
  config.erase_dotted("cluster.data_split");
  // These were of the machine that trained.
  config.erase_dotted("train.threads");
  config.erase_dotted("train.device");
  erase_gpu_keys(config);
  for (const std::string_view key : kOpenKeys) {
    if (const Node* value = given.find_dotted(key)) config.set_dotted(key, *value);
  }
  return config;
}

}  // namespace

SavedModel::SavedModel(const RunFlags& flags, Log& log)
    : checkpoint(find_checkpoint(flags)),
      job(read_saved_job(checkpoint, adjusted_config(checkpoint, flags.config), log)) {}

void SavedModel::load_into(const Engine& engine) const {
  if (engine.group.leads()) {
    const uint64_t rows = checkpoint.load_for_inference(engine.store);
    engine.log.info("loaded {}: step {}, {}", shown(checkpoint.directory()), with_commas(checkpoint.state().step),
                    count_of(rows, "table row"));
  }
  engine.store.share_imported();
}

std::vector<Path> absolute_paths(const Names& arguments) {
  std::vector<Path> paths;
  for (const std::string& argument : arguments) {
    if (argument.empty()) throw ConfigError("--data: a path must not be empty");
    paths.push_back(std::filesystem::absolute(argument).lexically_normal());
  }
  return paths;
}

}  // namespace rectool
