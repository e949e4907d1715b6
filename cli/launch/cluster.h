#pragma once

#include "core/train/cluster_config.h"
#include "net/rendezvous/rendezvous.h"

#include "cli/launch/local_processes.h"
#include "cli/launch/placement.h"

namespace rectool {

// The directories that a job's processes use.
struct JobDirectories {
  Path logs;               // of the processes that this one starts
  Path rendezvous;         // Ranks that a launcher started find each other through it.
  Names checkpoint_roots;  // for the servers' parts of checkpoints
};

// This worker's membership of its job, and the processes and servers that it owns.
class Cluster {
 public:
  // Returns when all the workers have come. They must agree on `settings`.
  Cluster(const Launch& start, const ClusterConfig& config, std::map<std::string, std::string> settings,
          JobDirectories directories, Log& log);
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;
  ~Cluster();

  const Placement& placement() const { return placement_; }
  Collective& group() { return client_ ? static_cast<Collective&>(*client_) : local_group_; }
  // Returns null in a local run.
  Client* client() { return client_.get(); }
  // Says whether the traffic with the servers is encrypted.
  bool has_key() const { return has_key_; }

  // Runs this worker's part, and leaves. If it throws, the other workers and the servers are told why.
  void run_worker(const std::function<void()>& work);

 private:
  std::vector<Address> start_processes(const LaunchOptions& launch, Log& log);
  void start_own_entries(const LaunchOptions& launch);
  Names arguments_of_server(const std::string& address, const LaunchOptions& launch) const;

  Placement placement_;
  JobDirectories directories_;
  Handshake handshake_;
  bool has_key_ = false;
  LocalGroup local_group_;
  std::optional<Cleanup> contact_file_;
  std::unique_ptr<HostedServer> hosted_;
  std::unique_ptr<Client> client_;
  std::optional<LocalProcesses> processes_;  // last, as its watcher uses the client
};

}  // namespace rectool
