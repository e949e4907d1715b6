#pragma once

#include "core/config/node.h"

namespace rectool {

// What the user has said about a job: a config file, and the settings typed over it.
struct GivenConfig {
  std::optional<Path> file;
  std::optional<Path> run_of_file;  // It is set if the file is a run's own config.yaml.
  Node from_file = Node::map();     // A file of PaddleRec's has been translated.
  std::vector<Assignment> typed;
  std::vector<Path> paddlerec_test_data;

  // Gives `base` with the typed settings laid over it.
  Node laid_over(Node base) const;
  Node merged() const { return laid_over(from_file); }
  Node typed_alone() const { return laid_over(Node::map()); }

  // Whoever wrote a run's directory must not get to run commands here. So a run's config may bring a command only if
  // that run is being `resumed`.
  void refuse_stored_command(const std::optional<Path>& resumed = {}) const;
};

// Throws ConfigError unless the command was given with --set.
void refuse_unless_typed(const Node& command);

// These read one key of a config that has not been resolved.
std::optional<Path> output_of(const Node& config);
std::optional<Path> parent_of(const Node& config);
bool reads_standard_input(const Node& config);

}  // namespace rectool
