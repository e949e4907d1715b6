#include "cli/config_flags.h"

#include <fmt/ranges.h>
#include "cli/job/job_data.h"
#include "core/base/run_files.h"
#include "core/config/yaml.h"
#include "core/model/graph_reader.h"
#include "core/paddlerec/translator.h"

namespace rectool {
namespace {

Node typed_by_user(Node node, const std::string& flag) {
  node.origin = flag;
  node.layer = ConfigLayer::kTyped;
  node.base = std::filesystem::current_path();
  for (Node& item : node.items) item = typed_by_user(item, flag);
  return node;
}

// If the file is a run's own config, this gives the run.
std::optional<Path> run_behind(const Path& file) {
  for (const Path& path : {std::filesystem::absolute(file).lexically_normal(), real_path(file)}) {
    if (is_same_file(file, path.parent_path() / run_files::kConfig) && run_files::is_run(path.parent_path()))
      return path.parent_path();
  }
  return std::nullopt;
}

// Beside a file of PaddleRec's, --model and that dialect's own keys go to its translation.
std::vector<Assignment> typed_assignments(const ConfigFlags& flags, bool paddlerec) {
  std::vector<Assignment> typed;
  const auto set = [&](const char* key, Node value, const std::string& flag) {
    typed.push_back({key, typed_by_user(std::move(value), flag)});
  };
  if (!flags.data.empty()) set("data.train", flags.data, "--data");
  if (!flags.valid.empty()) set("data.valid", flags.valid, "--valid");
  if (!flags.label.empty()) set("data.label", flags.label, "--label");
  if (!flags.ignore.empty()) set("data.ignore", flags.ignore, "--ignore");
  if (flags.time) set("data.time", *flags.time, "--time");
  if (flags.user) set("data.user", *flags.user, "--user");
  if (flags.item) set("data.item", *flags.item, "--item");
  if (flags.model && !paddlerec) set("model.type", *flags.model, "--model");
  if (flags.init_from) set("train.init_from", *flags.init_from, "--init-from");
  if (flags.output) set("output", *flags.output, "--output");
  for (const std::string& assignment : flags.overrides) {
    if (!paddlerec || !PaddleRecFile::owns(assignment)) typed.push_back(parse_assignment(assignment));
  }
  return typed;
}

// A typed list names the dense slots for the translation, and must not wipe out the options that it has given them.
void keep_translated_dense_slots(GivenConfig& given) {
  const Node* translated = given.from_file.find_dotted("data.dense");
  for (Assignment& assignment : given.typed) {
    if (translated == nullptr || assignment.key != "data.dense" || assignment.value.kind == Node::Kind::kMap) continue;
    assignment.value = assignment.value.as_entries();
    for (Node& slot : assignment.value.items) {
      if (const Node* options = translated->find(slot.key)) slot = *options;
    }
  }
}

}  // namespace

void add_overrides(CLI::App& app, Names& overrides) {
  add_text(app, "-o,--set,--opt", overrides, "KEY=VALUE", "Set config keys, such as train.epochs=3; later ones win");
}

void add_config(CLI::App& app, ConfigFlags& flags) {
  add_text(app, "-c,-m,--config,--config_yaml", flags.file, "FILE", "A YAML config: rectool's or PaddleRec's");
  add_overrides(app, flags.overrides);
}

void add_shorthands(CLI::App& app, ConfigFlags& flags) {
  add_config(app, flags);
  add_text(app, "--data", flags.data, "PATH",
           "Training data: files, directories, globs, or - for standard input (data.train)");
  add_text(app, "--valid", flags.valid, "PATH", "Validation data (data.valid)");
  add_text(app, "--label", flags.label, "COLUMN", "What to predict (data.label)");
  add_text(app, "--ignore", flags.ignore, "COLUMN", "Columns that are not features (data.ignore)");
  add_text(app, "--time", flags.time, "COLUMN", "When each row happened; the latest rows are held out (data.time)");
  add_text(app, "--user", flags.user, "COLUMN", "Whose row it is (data.user)");
  add_text(app, "--item", flags.item, "COLUMN",
           "What the user took; with no label, the model recommends these (data.item)");
  // Completion reads the names from the help.
  add_text(app, "--model", flags.model, fmt::format("{{{}}}", fmt::join(model_types(), ",")).c_str(),
           "By default deepfm, or two_tower if there is no label (model.type)");
}

void add_run(CLI::App& app, RunFlags& flags) {
  add_text(app, "--run", flags.run, "DIR", "The directory that `train` wrote");
  add_text(app, "--checkpoint", flags.checkpoint, "WHICH", "best, last or a step");
  add_config(app, flags.config);
}

void add_list_filters(CLI::App& app, ListFilters& filters) {
  add_text(app, "--seen", filters.seen, "RULE", "Whether lists may have a user's own items; by default as in training")
      ->check(CLI::IsMember({"keep", "drop"}));
  add_text(app, "--among", filters.among, "FILE", "Only these items may be in a list");
  add_text(app, "--exclude", filters.exclude, "FILE", "These items may be in no list");
}

GivenConfig read_given_config(const ConfigFlags& flags, ConfigUse use, Log& log) {
  GivenConfig given{.file = flags.file};
  if (flags.file) {
    given.from_file = load_yaml(*flags.file);
    given.run_of_file = run_behind(*flags.file);
  }
  if (given.run_of_file) {
    // The config names the directory that it was written in, and the run may have been copied from there.
    given.from_file.set("output", given.run_of_file->string());
    erase_retired_keys(given.from_file);
  }
  const bool paddlerec = !given.run_of_file && PaddleRecFile::recognizes(given.from_file);
  given.typed = typed_assignments(flags, paddlerec);
  if (paddlerec) {
    PaddleRecFile file(*flags.file, std::move(given.from_file), flags.overrides);
    given.from_file = use == ConfigUse::kScore
                          ? translate_evaluation(file, given.paddlerec_test_data, log)
                          : translate_job(file, flags.model, given.typed_alone(), use == ConfigUse::kTrain, log);
    keep_translated_dense_slots(given);
  }
  return given;
}

SavedModel open_saved_model(const RunFlags& flags, Purpose purpose, Log& log) {
  return {{flags.run, flags.checkpoint, read_given_config(flags.config, ConfigUse::kScore, log),
           absolute_paths(flags.data)},
          purpose,
          log};
}

}  // namespace rectool
