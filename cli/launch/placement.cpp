#include "cli/launch/placement.h"

#include "cli/launch/fleet.h"
#include "cli/launch/launcher.h"
#include "core/base/machine.h"
#include "net/transport/wire.h"

namespace rectool {
namespace {

using Kind = Placement::Kind;

Placement place_in_fleet(const LaunchOptions& options) {
  const Names workers = addresses_in(*options.worker_addresses);
  const auto is_neighbour = [&](const std::string& other) {
    return Address::parse(other, "--workers").host == Address::parse(workers.at(*options.rank), "--workers").host;
  };
  return {.kind = Kind::kJoining,
          .rank = *options.rank,
          .workers = workers.size(),
          .on_this_host = static_cast<size_t>(std::ranges::count_if(workers, is_neighbour)),
          .local_rank = std::ranges::count_if(std::span(workers).first(*options.rank), is_neighbour)};
}

Placement from_launcher(const LaunchedRank& launched, const LaunchOptions& options) {
  if (options.workers.value_or(launched.size) != launched.size || options.server_count) {
    throw ConfigError(
        "{} started {} ranks, and each is one worker and one server\n  leave out --worker-num and --server-num, or "
        "pass --launcher none",
        launched.launcher, launched.size);
  }
  return {options.servers ? Kind::kJoining : Kind::kHosting,
          launched.rank,
          launched.size,
          launched.on_this_host,
          launched.job_id,
          launched.local_rank};
}

}  // namespace

std::vector<Address> parse_servers(std::string_view list) {
  std::vector<Address> servers;
  for (const std::string& text : addresses_in(list)) servers.push_back(Address::parse(text, "--servers"));
  return servers;
}

Placement find_placement(const LaunchOptions& options) {
  if (options.servers && options.rendezvous) throw ConfigError("--servers and --rendezvous exclude each other");
  for (const std::optional<uint64_t>& count : {options.workers, options.server_count}) {
    if (count == 0U || count > kMaxWorkers)
      throw ConfigError("--worker-num and --server-num: expected 1 to {}", kMaxWorkers);
  }
  if (options.servers && options.server_count && options.server_count != parse_servers(*options.servers).size()) {
    throw ConfigError("--server-num {} does not agree with --servers", *options.server_count);
  }
  const std::optional<LaunchedRank> launched =
      options.rank || !options.heeds_launcher() ? std::nullopt : detect_launcher();
  if (launched && launched->size > 1) return from_launcher(*launched, options);

  const size_t workers = options.workers.value_or(1);
  if (!options.servers && !options.rendezvous) {
    if (options.rank) throw ConfigError("--rank needs --servers or --rendezvous, to find the other workers");
    return {options.workers || options.server_count ? Kind::kParent : Kind::kAlone, 0, workers, workers};
  }
  if (options.rank.value_or(workers == 1 ? 0 : workers) >= workers) {
    throw ConfigError("--rank: expected this worker's number, from 0 to {}, with --worker-num {}", workers - 1,
                      workers);
  }
  // Workers of servers on loopback can only be on this machine.
  const Address first =
      options.servers ? parse_servers(*options.servers).front() : Address::parse(*options.rendezvous, "--rendezvous");
  if (options.worker_addresses) return place_in_fleet(options);
  return {options.servers ? Kind::kJoining : Kind::kHosting, options.rank.value_or(0), workers,
          first.names_loopback() ? workers : 1};
}

std::optional<Launch> launch_worker(const LaunchOptions& given, Log& log) {
  const LaunchOptions options = resolve_fleet(given);
  if (serve_if_no_worker(options, log)) return std::nullopt;
  const Placement placement = find_placement(options);
  if (placement.shares_terminal()) log.silence();
  if (!placement.job_id.empty())
    log.info("a launcher started {} ranks; to run without the others, pass --launcher none", placement.workers);
  return Launch{options, placement};
}

void require_own_input(const std::vector<Path>& data, const Placement& placement) {
  if (placement.workers > 1 && std::ranges::any_of(data, is_standard_input)) {
    throw ConfigError("standard input cannot be shared among {} workers\n  save it to a file, or use data.pipe_command",
                      placement.workers);
  }
}

size_t host_cores(const Placement& placement) {
  return placement.kind == Placement::Kind::kHosting ? machine_cores() : usable_cores();
}

}  // namespace rectool
