#include "cli/launch/fleet.h"

#include "cli/launch/local_processes.h"
#include "core/base/machine.h"
#include "core/train/cluster_config.h"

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

void read_variables(const std::string& role, ClusterFlags& flags) {
  if (role == "PSERVER") {
    flags.own_servers = {required_variable("POD_IP", role) + ":" + required_variable("PADDLE_PORT", role)};
  } else if (role == "TRAINER") {
    flags.servers = required_variable("PADDLE_PSERVERS_IP_PORT_LIST", role);
    flags.workers = required_count("PADDLE_TRAINERS_NUM", role);
    flags.rank = required_count("PADDLE_TRAINER_ID", role);
  } else {
    throw ConfigError("TRAINING_ROLE: expected PSERVER or TRAINER, found {}", quote(role));
  }
}

// A host knows itself by POD_IP, or else by the addresses that it has.
void find_own_entries(const Names& workers, ClusterFlags& flags) {
  const std::optional<std::string> pod = environment("POD_IP");
  const auto is_own = [&](const std::string& text, const char* flag) {
    const Address address = Address::parse(text, flag);
    return pod ? address.host == *pod : address.is_own();
  };
  for (const std::string& server : addresses_in(*flags.servers)) {
    if (is_own(server, "--servers")) flags.own_servers.push_back(server);
  }
  for (size_t rank = 0; rank < workers.size(); ++rank) {
    if (!is_own(workers[rank], "--workers")) continue;
    if (flags.rank) flags.own_ranks.push_back(rank);
    flags.rank = flags.rank.value_or(rank);
  }
  if (flags.rank || !flags.own_servers.empty()) return;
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

ClusterFlags resolve_fleet(ClusterFlags flags) {
  if (flags.worker_addresses) {
    if (!flags.servers)
      throw ConfigError("--workers needs --servers; to start all on this host, give --worker-num and --server-num");
    const Names workers = addresses_in(*flags.worker_addresses);
    if (flags.workers.value_or(workers.size()) != workers.size())
      throw ConfigError("--worker-num {} does not agree with --workers", *flags.workers);
    flags.workers = workers.size();
    if (!flags.rank) find_own_entries(workers, flags);
  } else if (const std::optional<std::string> role = environment("TRAINING_ROLE")) {
    const bool placed =
        flags.alone || flags.workers || flags.server_count || flags.servers || flags.rendezvous || flags.rank;
    if (!placed) read_variables(*role, flags);
  }
  return flags;
}

Names server_arguments(const std::string& address, const AccessFlags& access, double startup_timeout_s,
                       bool shares_host) {
  Names arguments{"serve-ps", "--listen", address, "--startup-timeout", fmt::format("{}", startup_timeout_s)};
  if (shares_host) arguments.insert(arguments.end(), {"--threads", "1"});
  if (access.key_file) arguments.insert(arguments.end(), {"--key-file", *access.key_file});
  if (access.insecure) arguments.emplace_back("--insecure");
  return arguments;
}

bool serve_if_no_worker(const ClusterFlags& flags, Log& log, Report& report) {
  if (flags.rank || flags.own_servers.empty()) return false;
  std::optional<LocalProcesses> others;
  for (size_t index = 1; index < flags.own_servers.size(); ++index) {
    if (!others) others.emplace("log");  // fleetrun's place
    others->start_server(index, server_arguments(flags.own_servers[index], flags.access, kStartupTimeout, false));
  }
  serve_command({.listen = flags.own_servers.front(),
                 .access = flags.access,
                 .startup_timeout_s = kStartupTimeout,
                 .prints_address = false},
                log);
  if (others) others->wait(kSecondsForServersToExit);
  report.silent = true;
  return true;
}

}  // namespace rectool
