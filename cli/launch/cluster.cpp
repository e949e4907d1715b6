#include "cli/launch/cluster.h"

#include <fmt/ranges.h>
#include <unistd.h>

#include "core/base/hash.h"
#include "core/base/machine.h"

#include "cli/launch/fleet.h"
#include "cli/launch/server_process.h"

namespace rectool {

Cluster::Cluster(const Launch& start, const ClusterConfig& config, std::map<std::string, std::string> settings,
                 JobDirectories directories, Log& log)
    : placement_(start.placement),
      directories_(std::move(directories)),
      handshake_{placement_.workers, config.timeout_s, config.startup_timeout_s, std::move(settings)} {
  const auto& [launch, placement] = start;
  if (placement.kind == Placement::Kind::kAlone) return;
  ClientOptions options{.rank = placement.rank, .handshake = handshake_, .key = find_key(launch.access)};
  if (placement.kind == Placement::Kind::kParent) {
    options.servers = start_processes(launch, log);
  } else if (placement.kind == Placement::Kind::kJoining) {
    options.servers = parse_servers(*launch.servers);
    start_own_entries(launch);
  } else {
    RendezvousOptions where{placement.rank, handshake_, options.key, launch.access.insecure};
    if (launch.rendezvous) where.address = Address::parse(*launch.rendezvous, "--rendezvous");
    where.checkpoint_roots.assign(directories_.checkpoint_roots.begin(), directories_.checkpoint_roots.end());
    where.file = directories_.rendezvous / fmt::format(".rendezvous-{:016x}", hash_text(placement.job_id));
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

// A server that shares its host with workers leaves them the cores.
Names Cluster::arguments_of_server(const std::string& address, const LaunchOptions& launch) const {
  return server_arguments({address, launch.access, directories_.checkpoint_roots, 1, handshake_.startup_timeout_s});
}

std::vector<Address> Cluster::start_processes(const LaunchOptions& launch, Log& log) {
  processes_.emplace(directories_.logs);
  log.copy_to(processes_->log_of("worker", 0));
  const Names serve = arguments_of_server("127.0.0.1:0", launch);
  std::vector<Address> servers;
  Names addresses;
  for (size_t index = 0; index < launch.server_count.value_or(1); ++index) {
    servers.push_back(processes_->start_server(index, serve));
    addresses.push_back(servers.back().str());
  }
  for (size_t rank = 1; rank < placement_.workers; ++rank) {
    Names work = launch.command_line;
    work.insert(work.end(),
                {"--servers", fmt::format("{}", fmt::join(addresses, ",")), "--rank", std::to_string(rank)});
    processes_->start_worker(rank, work);
  }
  return servers;
}

void Cluster::start_own_entries(const LaunchOptions& launch) {
  if (launch.own_servers.empty() && launch.own_ranks.empty()) return;
  processes_.emplace(directories_.logs);
  const Names all = addresses_in(*launch.servers);
  for (const std::string& address : launch.own_servers) {
    processes_->start_server(std::ranges::find(all, address) - all.begin(), arguments_of_server(address, launch));
  }
  for (const size_t rank : launch.own_ranks) {
    Names work = launch.command_line;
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
