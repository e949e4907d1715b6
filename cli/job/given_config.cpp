#include "cli/job/given_config.h"

#include "core/config/section.h"

namespace rectool {

Node GivenConfig::laid_over(Node base) const {
  for (const Assignment& assignment : typed) assignment.apply_to(base);
  return base;
}

void GivenConfig::refuse_stored_command(const std::optional<Path>& resumed) const {
  if (!run_of_file || (resumed && is_same_file(*resumed, *run_of_file))) return;
  const Node config = merged();
  if (const Node* command = config.find_dotted("data.pipe_command")) refuse_unless_typed(*command);
}

void refuse_unless_typed(const Node& command) {
  if (command.origin == "--set") return;
  throw ConfigError(
      "{}: data.pipe_command: a command from a run directory is never run\n  if you trust it, give it with --set",
      command.origin);
}

std::optional<Path> output_of(const Node& config) {
  Node resolved;
  return Section(config, resolved).path("output");
}

std::optional<Path> parent_of(const Node& config) {
  Node resolved;
  return Section(config, resolved).section("train").path("init_from");
}

bool reads_standard_input(const Node& config) {
  const Node* data = config.find_dotted("data.train");
  return data != nullptr && is_standard_input(data->items.empty() ? data->text : data->items.front().text);
}

}  // namespace rectool
