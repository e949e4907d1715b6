#include "cli/config_flags.h"

#include "cli/job/give_way.h"
#include "core/base/run_files.h"
#include "core/config/yaml.h"
#include "core/paddlerec/translator.h"

namespace rectool {
namespace {

Node typed_by_user(Node node, const std::string& flag) {
  node.origin = flag;
  node.base = std::filesystem::current_path();
  for (Node& item : node.items) item = typed_by_user(item, flag);
  return node;
}

// The run whose own config that is, if any.
std::optional<Path> run_behind(const Path& file) {
  for (const Path& path : {std::filesystem::absolute(file).lexically_normal(), real_path(file)}) {
    if (is_same_file(file, path.parent_path() / run_files::kConfig) && run_files::is_run(path.parent_path()))
      return path.parent_path();
  }
  return std::nullopt;
}

// A run's config names the directory that it was written in, and the run may have been copied from there.
Node load_config(const Path& file) {
  Node config = load_yaml(file);
  if (const std::optional<Path> run = run_behind(file)) config.set("output", run->string());
  return config;
}

void apply_flags(const ConfigFlags& flags, bool paddlerec, Node& config) {
  const auto set = [&](std::string_view key, Node value, const std::string& flag) {
    config.set_dotted(key, typed_by_user(std::move(value), flag));
  };
  if (!flags.data.empty()) set("data.train", flags.data, "--data");
  if (!flags.valid.empty()) set("data.valid", flags.valid, "--valid");
  if (!flags.label.empty()) set("data.label", flags.label, "--label");
  if (!flags.ignore.empty()) set("data.ignore", flags.ignore, "--ignore");
  if (flags.model && !paddlerec) set("model.type", *flags.model, "--model");
  if (flags.init_from) set("train.init_from", *flags.init_from, "--init-from");
  if (flags.output) set("output", *flags.output, "--output");
  for (const std::string& assignment : flags.overrides) {
    if (!paddlerec || !PaddleRecFile::owns(assignment)) apply_override(config, assignment);
  }
}

}  // namespace

Node typed_settings(const ConfigFlags& flags) {
  Node config = Node::map();
  apply_flags(flags, flags.file && PaddleRecFile::recognizes(load_yaml(*flags.file)), config);
  return config;
}

Node gather_config(const ConfigFlags& flags, Log& log, Node base, bool for_training) {
  Node config = flags.file ? load_config(*flags.file) : std::move(base);
  const bool paddlerec = PaddleRecFile::recognizes(config);
  if (paddlerec) {
    PaddleRecFile file(*flags.file, std::move(config), flags.overrides);
    config = translate_job(file, flags.model, typed_settings(flags), for_training, log);
  }
  give_way(config, typed_settings(flags));
  apply_flags(flags, paddlerec, config);
  return config;
}

void refuse_stored_command(const ConfigFlags& flags, const std::optional<Path>& resumed) {
  const std::optional<Path> run = flags.file ? run_behind(*flags.file) : std::nullopt;
  if (!run || (resumed && is_same_file(*resumed, *run))) return;
  Node config = load_yaml(*flags.file);
  apply_flags(flags, false, config);
  if (const Node* command = config.find_dotted("data.pipe_command")) refuse_unless_typed(*command);
}

void refuse_unless_typed(const Node& command) {
  if (command.origin == "--set") return;
  throw ConfigError(
      "{}: data.pipe_command: a command from a run directory is never run\n  if you trust it, give it with --set",
      command.origin);
}

RunRequest gather_run_request(const ConfigFlags& flags) {
  RunRequest request{flags.file ? load_config(*flags.file) : Node::map()};
  const bool paddlerec = PaddleRecFile::recognizes(request.config);
  if (paddlerec) {
    PaddleRecFile file(*flags.file, std::move(request.config), flags.overrides);
    request.config = translate_evaluation(file, request.data);
  }
  apply_flags(flags, paddlerec, request.config);
  return request;
}

}  // namespace rectool
