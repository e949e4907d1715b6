#pragma once

#include "cli/launch/launch_options.h"
#include "core/base/log.h"
#include "core/train/cluster_config.h"
#include "net/transport/job_key.h"

namespace rectool {

struct ServerOptions {
  std::string listen;
  AccessOptions access;
  Names checkpoint_roots;
  std::optional<uint64_t> threads;
  double startup_timeout_s = kStartupTimeout;
  bool prints_address = true;
};

// Makes this process a parameter server, until its job ends.
void run_server(const ServerOptions& options, Log& log);

// Gives the arguments that make another process such a server.
Names server_arguments(const ServerOptions& options);
// Reads the job's key from its file, or else from RECTOOL_KEY.
std::optional<JobKey> find_key(const AccessOptions& access);

}  // namespace rectool
