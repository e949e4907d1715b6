#include "cli/launch/fleet.h"

#include "core/base/machine.h"
#include "core/train/cluster_config.h"

#include "cli/launch/local_processes.h"
#include "cli/launch/server_process.h"

namespace rectool {
namespace {

constexpr double kSecondsForServersToExit = 60;

std::string required_variable(const char* name, const std::string& role) {
  const std::optional<std::string> value = environment(name);
  if (!value) throw ConfigError("TRAINING_ROLE is {}, and {} is not set", role, name);
  return *value;
}

uint64_t required_count(const char* name, const std::string& role) {
  const std::optional<uint64_t> count = parse_canonical(required_variable(name, role));
  if (!count) throw ConfigError("{}: expected a whole number, found {}", name, quote(required_variable(name, role)));
  return *count;
}

void read_variables(const std::string& role, LaunchOptions& options) {
  if (role == "PSERVER") {
    options.own_servers = {required_variable("POD_IP", role) + ":" + required_variable("PADDLE_PORT", role)};
  } else if (role == "TRAINER") {
    options.servers = required_variable("PADDLE_PSERVERS_IP_PORT_LIST", role);
    options.workers = required_count("PADDLE_TRAINERS_NUM", role);
    options.rank = required_count("PADDLE_TRAINER_ID", role);
  } else {
    throw ConfigError("TRAINING_ROLE: expected PSERVER or TRAINER, found {}", quote(role));
  }
}

// A host knows itself by POD_IP, or else by the addresses that it has. Paddle sets POD_IP even for a job on loopback.
void find_own_entries(const Names& workers, LaunchOptions& options) {
  const std::optional<std::string> pod = environment("POD_IP");
  const auto is_own = [&](const std::string& text, const char* flag) {
    const Address address = Address::parse(text, flag);
    const bool goes_by_pod = pod && (!address.names_loopback() || Address{*pod}.names_loopback());
    return goes_by_pod ? address.host == *pod : address.is_own();
  };
  for (const std::string& server : addresses_in(*options.servers)) {
    if (is_own(server, "--servers")) options.own_servers.push_back(server);
  }
  for (size_t rank = 0; rank < workers.size(); ++rank) {
    if (!is_own(workers[rank], "--workers")) continue;
    if (options.rank) options.own_ranks.push_back(rank);
    options.rank = options.rank.value_or(rank);
  }
  if (options.rank || !options.own_servers.empty()) return;
  throw ConfigError(
      "no entry of --servers or --workers is on this host\n  set POD_IP to its address as they write it{}",
      pod ? ", and not to " + quote(*pod) : "");
}

}  // namespace

Names addresses_in(std::string_view list) {
  Names addresses;
  for_each_piece(list, ",", [&](std::string_view text) { addresses.emplace_back(trim(text)); });
  return addresses;
}

LaunchOptions resolve_fleet(LaunchOptions options) {
  if (options.worker_addresses) {
    if (!options.servers)
      throw ConfigError("--workers needs --servers; to start all on this host, give --worker-num and --server-num");
    const Names workers = addresses_in(*options.worker_addresses);
    if (options.workers.value_or(workers.size()) != workers.size())
      throw ConfigError("--worker-num {} does not agree with --workers", *options.workers);
    options.workers = workers.size();
    if (!options.rank) find_own_entries(workers, options);
  } else if (const std::optional<std::string> role = environment("TRAINING_ROLE")) {
    const bool placed = !options.heeds_launcher() || options.workers || options.server_count || options.servers ||
                        options.rendezvous || options.rank;
    if (!placed) read_variables(*role, options);
  }
  return options;
}

bool serve_if_no_worker(const LaunchOptions& options, Log& log) {
  if (options.rank || options.own_servers.empty()) return false;
  std::optional<LocalProcesses> others;
  for (size_t index = 1; index < options.own_servers.size(); ++index) {
    if (!others) others.emplace("log");  // fleetrun's place
    others->start_server(index, server_arguments({options.own_servers[index], options.access}));
  }
  run_server({.listen = options.own_servers.front(),
              .access = options.access,
              .startup_timeout_s = kStartupTimeout,
              .prints_address = false},
             log);
  if (others) others->wait(kSecondsForServersToExit);
  return true;
}

}  // namespace rectool
