#pragma once

#include "cli/launch/launch_options.h"
#include "core/base/log.h"
#include "net/transport/address.h"

namespace rectool {

// This process's place in a job, from the user's options and a launcher's environment.
struct Placement {
  enum class Kind {
    kAlone,
    kParent,   // rank 0, which starts the other workers and the servers on this machine
    kJoining,  // one worker, with running servers
    kHosting,  // one worker that also hosts a server
  };

  Kind kind = Kind::kAlone;
  size_t rank = 0;
  size_t workers = 1;
  size_t on_this_host = 1;
  std::string job_id;                // given by a launcher
  std::optional<size_t> local_rank;  // likewise

  // A launcher shows all ranks' output together, and they would all say the same.
  bool shares_terminal() const { return rank > 0 && !job_id.empty(); }
};

// Finding a placement starts nothing.
Placement find_placement(const LaunchOptions& options);

// A worker that knows its place, and has not met the others yet.
struct Launch {
  LaunchOptions options;
  Placement placement;
};

// Finds this process's place in the job. If its host has only servers, it runs them until the job ends, and returns
// nothing.
std::optional<Launch> launch_worker(const LaunchOptions& given, Log& log);

std::vector<Address> parse_servers(std::string_view list);
// Standard input cannot be shared among workers.
void require_own_input(const std::vector<Path>& data, const Placement& placement);
// Gives the cores that the workers on this machine have between them.
size_t host_cores(const Placement& placement);

}  // namespace rectool
