#pragma once

// The ways in which Paddle's fleetrun starts a job: one command line on every host, or its environment variables.

#include "cli/launch/launch_options.h"
#include "core/base/log.h"

namespace rectool {

// Splits a list such as "a:1, b:2".
Names addresses_in(std::string_view list);

// Turns either into --servers, --worker-num and --rank, and the other entries that this host is to start. Where the
// host has no worker, there is no rank. Other flags come back as they are.
LaunchOptions resolve_fleet(LaunchOptions options);

// If this process has only servers, runs them until the job ends.
bool serve_if_no_worker(const LaunchOptions& options, Log& log);

}  // namespace rectool
