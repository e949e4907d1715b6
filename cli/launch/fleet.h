#pragma once

#include "cli/commands/commands.h"

// The ways in which Paddle's fleetrun starts a job: one command line on every host, or its environment variables.
namespace rectool {

// "a:1, b:2" gives each.
Names addresses_in(std::string_view list);

// Turns either into --servers, --worker-num and --rank, and the other entries that this host is to start. Where the
// host has no worker, there is no rank. Other flags come back as they are.
ClusterFlags resolve_fleet(ClusterFlags flags);

// If this process has only servers, runs them until the job ends.
bool serve_if_no_worker(const ClusterFlags& flags, Log& log, Report& report);

// For a process of `serve-ps`. One that `shares_host` with workers leaves them the cores.
Names server_arguments(const std::string& address, const AccessFlags& access, double startup_timeout_s,
                       bool shares_host);

}  // namespace rectool
