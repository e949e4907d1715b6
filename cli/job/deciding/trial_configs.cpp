#include "cli/job/deciding/trial_configs.h"

#include "cli/job/deciding/scratch_run.h"
#include "core/config/yaml.h"

namespace rectool {

Job read_quietly(const GivenConfig& config) {
  SilentLog unheard;
  return read_repeatable_job(config, unheard);
}

GivenConfig TrialConfigs::first() const {
  // The usual tenth would be too little to divide between choosing and reporting.
  constexpr double kSearchHoldout = 0.2;
  GivenConfig config = given_;
  const bool has_own_holdout = config.merged().find_dotted("data.holdout") != nullptr && job_.data.holdout > 0;
  if (job_.data.valid.empty() && !has_own_holdout) config = with_key(config, "data.holdout", kSearchHoldout);
  if (job_.data.valid.empty()) config = with_key(config, "train.refit", false);
  return with_cache(config);
}

// A search may be resumed in another place, or on other hardware.
void TrialConfigs::set_default(const std::string& yaml) {
  default_ = with_own(in_full(parse_yaml(yaml, "the first trial", directory_.path())),
                      {"data.train", "data.valid", "data.join", "data.pipe_directory", "data.cache", "train.threads",
                       "train.device", "train.table_device", "train.table_memory_gib", "train.precision"});
}

GivenConfig TrialConfigs::with(const Choices& choices) const { return with_choices(with_cache(default_), choices); }

std::string TrialConfigs::final_text(const Choices& choices) const {
  const GivenConfig config = with_own(with_choices(default_, choices), {"data.holdout", "data.holdout_by",
                                                                        "train.refit", "data.cache", "data.cache_gib"});
  return to_yaml(read_quietly(config).resolved);
}

GivenConfig TrialConfigs::in_full(Node config) const {
  config.set_layer(ConfigLayer::kFile);
  const Node given = given_.merged();
  if (const Node* command = given.find_dotted("data.pipe_command")) config.set_dotted("data.pipe_command", *command);
  return {.file = directory_.best_config(), .from_file = std::move(config)};
}

// Sets or unsets these keys as the user's job has them.
GivenConfig TrialConfigs::with_own(GivenConfig config, std::initializer_list<const char*> keys) const {
  for (const char* key : keys) {
    config.from_file.erase_dotted(key);
    if (const Node* own = job_.resolved.find_dotted(key)) config = with_key(config, key, *own);
  }
  return config;
}

GivenConfig TrialConfigs::with_cache(GivenConfig config) const {
  if (job_.data.schema.is_retrieval || job_.data.cache || job_.data.reading.pipe) return config;
  return with_key(std::move(config), "data.cache", (directory_.scratch() / "cache").string());
}

}  // namespace rectool
