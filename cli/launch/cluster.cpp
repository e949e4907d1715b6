#include "cli/launch/cluster.h"

#include <fmt/ranges.h>
#include <unistd.h>

#include "cli/launch/fleet.h"
#include "cli/launch/launcher.h"
#include "core/base/hash.h"
#include "core/base/machine.h"
#include "core/base/run_files.h"

namespace rectool {
namespace {

using Kind = Placement::Kind;

constexpr uint64_t kMaxKeyBytes = 4096;

std::vector<Address> parse_servers(std::string_view list) {
  std::vector<Address> servers;
  for (const std::string& text : addresses_in(list)) servers.push_back(Address::parse(text, "--servers"));
  return servers;
}

Placement place_in_fleet(const ClusterFlags& flags) {
  const Names workers = addresses_in(*flags.worker_addresses);
  const auto is_neighbour = [&](const std::string& other) {
    return Address::parse(other, "--workers").host == Address::parse(workers.at(*flags.rank), "--workers").host;
  };
  return {.kind = Kind::kJoining,
          .rank = *flags.rank,
          .workers = workers.size(),
          .on_this_host = static_cast<size_t>(std::ranges::count_if(workers, is_neighbour)),
          .local_rank = std::ranges::count_if(std::span(workers).first(*flags.rank), is_neighbour)};
}

Placement from_launcher(const LaunchedRank& launched, const ClusterFlags& flags) {
  if (flags.workers.value_or(launched.size) != launched.size || flags.server_count) {
    throw ConfigError(
        "the launcher started {} ranks, and each is one worker and one server\n  leave out --worker-num and "
        "--server-num",
        launched.size);
  }
  return {flags.servers ? Kind::kJoining : Kind::kHosting,
          launched.rank,
          launched.size,
          launched.on_this_host,
          launched.job_id,
          launched.local_rank};
}

}  // namespace

Placement find_placement(const ClusterFlags& flags) {
  if (flags.alone) return {};
  if (flags.servers && flags.rendezvous) throw ConfigError("--servers and --rendezvous exclude each other");
  for (const std::optional<uint64_t>& count : {flags.workers, flags.server_count}) {
    if (count == 0U || count > kMaxWorkers)
      throw ConfigError("--worker-num and --server-num: expected 1 to {}", kMaxWorkers);
  }
  if (flags.servers && flags.server_count && flags.server_count != parse_servers(*flags.servers).size()) {
    throw ConfigError("--server-num {} does not agree with --servers", *flags.server_count);
  }
  const std::optional<LaunchedRank> launched = flags.rank ? std::nullopt : detect_launcher();
  if (launched && launched->size > 1) return from_launcher(*launched, flags);

  const size_t workers = flags.workers.value_or(1);
  if (!flags.servers && !flags.rendezvous) {
    if (flags.rank) throw ConfigError("--rank needs --servers or --rendezvous, to find the other workers");
    return {flags.workers || flags.server_count ? Kind::kParent : Kind::kAlone, 0, workers, workers};
  }
  if (flags.rank.value_or(workers == 1 ? 0 : workers) >= workers) {
    throw ConfigError("--rank: expected this worker's number, from 0 to {}, with --worker-num {}", workers - 1,
                      workers);
  }
  // Workers of servers on loopback can only be on this machine.
  const Address first =
      flags.servers ? parse_servers(*flags.servers).front() : Address::parse(*flags.rendezvous, "--rendezvous");
  if (flags.worker_addresses) return place_in_fleet(flags);
  const bool here = first.host.starts_with("127.") || first.host == "localhost";
  return {flags.servers ? Kind::kJoining : Kind::kHosting, flags.rank.value_or(0), workers, here ? workers : 1};
}

void require_own_input(const std::vector<Path>& data, const Placement& placement) {
  if (placement.workers > 1 && std::ranges::any_of(data, is_standard_input)) {
    throw ConfigError("standard input cannot be shared among {} workers\n  save it to a file, or use data.pipe_command",
                      placement.workers);
  }
}

std::optional<JobKey> find_key(const AccessFlags& flags) {
  if (flags.key_file) return JobKey(read_file(*flags.key_file, kMaxKeyBytes), "--key-file");
  if (std::optional<std::string> secret = environment("RECTOOL_KEY")) return JobKey(std::move(*secret), "RECTOOL_KEY");
  return std::nullopt;
}

Cluster::Cluster(const Placement& placement, const ClusterFlags& flags, const ClusterConfig& config,
                 std::map<std::string, std::string> settings, const Path& directory, Log& log)
    : placement_(placement),
      handshake_{placement.workers, config.timeout_s, config.startup_timeout_s, std::move(settings)} {
  if (placement.kind == Kind::kAlone) return;
  ClientOptions options{.rank = placement.rank, .handshake = handshake_, .key = find_key(flags.access)};
  if (placement.kind == Kind::kParent) {
    options.servers = start_processes(flags, directory, log);
  } else if (placement.kind == Kind::kJoining) {
    options.servers = parse_servers(*flags.servers);
    start_own_entries(flags, directory);
  } else {
    RendezvousOptions where{placement.rank, handshake_, options.key, flags.access.insecure};
    if (flags.rendezvous) where.address = Address::parse(*flags.rendezvous, "--rendezvous");
    where.file = directory / fmt::format(".rendezvous-{:016x}", hash_text(placement.job_id));
    where.one_host = placement.on_this_host == placement.workers;
    if (placement.rank == 0) contact_file_.emplace([file = where.file] { unlink(file.c_str()); });
    Rendezvous met = meet(where, log);
    hosted_ = std::move(met.own);
    options.servers = std::move(met.servers);
    options.key = std::move(met.key);
  }
  has_key_ = options.key.has_value();
  client_ = std::make_unique<Client>(std::move(options), log);
  if (processes_)
    processes_->watch(
        [this](const Error& death) { client_->abort(job_failure(death.what(), client_->status().read())); });
  client_->join();
}

Cluster::~Cluster() = default;

std::vector<Address> Cluster::start_processes(const ClusterFlags& flags, const Path& directory, Log& log) {
  processes_.emplace(directory / run_files::kLogs);
  log.copy_to(processes_->log_of("worker", 0));
  const Names serve = server_arguments("127.0.0.1:0", flags.access, handshake_.startup_timeout_s, true);
  std::vector<Address> servers;
  Names addresses;
  for (size_t index = 0; index < flags.server_count.value_or(1); ++index) {
    addresses.push_back(servers.emplace_back(processes_->start_server(index, serve)).str());
  }
  for (size_t rank = 1; rank < placement_.workers; ++rank) {
    Names work = flags.command_line;
    work.insert(work.end(),
                {"--servers", fmt::format("{}", fmt::join(addresses, ",")), "--rank", std::to_string(rank)});
    processes_->start_worker(rank, work);
  }
  return servers;
}

void Cluster::start_own_entries(const ClusterFlags& flags, const Path& directory) {
  if (flags.own_servers.empty() && flags.own_ranks.empty()) return;
  processes_.emplace(directory / run_files::kLogs);
  const Names all = addresses_in(*flags.servers);
  for (const std::string& address : flags.own_servers) {
    processes_->start_server(std::ranges::find(all, address) - all.begin(),
                             server_arguments(address, flags.access, handshake_.startup_timeout_s, true));
  }
  for (const size_t rank : flags.own_ranks) {
    Names work = flags.command_line;
    work.insert(work.end(), {"--rank", std::to_string(rank)});
    processes_->start_worker(rank, work);
  }
}

void Cluster::run_worker(const std::function<void()>& work) {
  if (!client_) return work();
  try {
    work();
    client_->leave();
  } catch (...) {
    const Error error = current_error();
    const ErrorKind kind = error.kind() > ErrorKind::kGpu ? ErrorKind::kCluster : error.kind();
    client_->abort({kind, fmt::format("{}\n  (on worker {})", error.what(), placement_.rank)});
    if (processes_) processes_->wait(handshake_.grace());
    throw;
  }
  if (hosted_) hosted_->wait();
  if (processes_) processes_->wait(handshake_.silence_limit());
}

}  // namespace rectool
