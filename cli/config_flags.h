#pragma once

#include "cli/job/retrieval/saved_recommender.h"
#include "cli/job/saved_model.h"
#include "cli/options.h"

namespace rectool {

struct ConfigFlags {
  std::optional<std::string> file;
  Names overrides;  // key=value
  // The rest are shorthands for common keys.
  Names data;
  Names valid;
  Names label;
  Names ignore;
  std::optional<std::string> time;
  std::optional<std::string> user;
  std::optional<std::string> item;
  std::optional<std::string> model;
  std::optional<std::string> init_from;
  std::optional<std::string> output;
};

// Adds --set.
void add_overrides(CLI::App& app, Names& overrides);
// Adds -c and --set.
void add_config(CLI::App& app, ConfigFlags& flags);
// Adds those two, and the shorthands that describe data and a model.
void add_shorthands(CLI::App& app, ConfigFlags& flags);

// A file of PaddleRec's is translated for one of these.
enum class ConfigUse { kTrain, kCheck, kScore };
GivenConfig read_given_config(const ConfigFlags& flags, ConfigUse use, Log& log);

// The flags of the commands that use a saved model.
struct RunFlags {
  ConfigFlags config;
  std::optional<std::string> run;
  std::optional<std::string> checkpoint;
  Names data;
};

void add_run(CLI::App& app, RunFlags& flags);
// Adds --seen, --among and --exclude.
void add_list_filters(CLI::App& app, ListFilters& filters);
SavedModel open_saved_model(const RunFlags& flags, Purpose purpose, Log& log);

}  // namespace rectool
