#include "cli/config_flags.h"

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
  Node config = flags.file ? load_yaml(*flags.file) : std::move(base);
  const bool paddlerec = PaddleRecFile::recognizes(config);
  if (paddlerec) {
    PaddleRecFile file(*flags.file, std::move(config), flags.overrides);
    config = translate_job(file, flags.model, typed_settings(flags), for_training, log);
  }
  apply_flags(flags, paddlerec, config);
  return config;
}

RunRequest gather_run_request(const ConfigFlags& flags) {
  RunRequest request{flags.file ? load_yaml(*flags.file) : Node::map()};
  const bool paddlerec = PaddleRecFile::recognizes(request.config);
  if (paddlerec) {
    PaddleRecFile file(*flags.file, std::move(request.config), flags.overrides);
    request.config = translate_evaluation(file, request.data);
  }
  apply_flags(flags, paddlerec, request.config);
  return request;
}

}  // namespace rectool
