#pragma once

#include "cli/commands/commands.h"
#include "core/config/node.h"

namespace rectool {

// The config that the flags describe: the file (or else `base`), then the shorthands, then --set.
// A file of PaddleRec's is translated first.
Node gather_config(const ConfigFlags& flags, Log& log, Node base = Node::map(), bool for_training = true);

// Whoever wrote a run directory must not get to run commands here, so -c may not take one from a run's config, unless
// that run is being `resumed`.
void refuse_stored_command(const ConfigFlags& flags, const std::optional<Path>& resumed = {});
void refuse_unless_typed(const Node& command);

// As `gather_config`, for the commands that use a saved model.
struct RunRequest {
  Node config;
  std::vector<Path> data;  // what a file of PaddleRec's is to be evaluated on
};
RunRequest gather_run_request(const ConfigFlags& flags);

// The shorthands and --set alone, without those that are for a file of PaddleRec's.
Node typed_settings(const ConfigFlags& flags);

}  // namespace rectool
