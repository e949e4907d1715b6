#pragma once

#include "cli/commands/commands.h"
#include "cli/launch/local_processes.h"
#include "core/train/cluster_config.h"
#include "net/rendezvous/rendezvous.h"

namespace rectool {

// Where this process stands, from the flags and a launcher's environment. Finding out starts nothing.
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

Placement find_placement(const ClusterFlags& flags);

// Standard input cannot be shared among workers.
void require_own_input(const std::vector<Path>& data, const Placement& placement);

std::optional<JobKey> find_key(const AccessFlags& flags);

// This worker's membership of its job, and the processes and servers that it owns.
class Cluster {
 public:
  // Alone, or else returns when all the workers have come. They must agree on `settings`. `directory` is for logs and
  // for meeting.
  Cluster() = default;
  Cluster(const Placement& placement, const ClusterFlags& flags, const ClusterConfig& config,
          std::map<std::string, std::string> settings, const Path& directory, Log& log);
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;
  ~Cluster();

  const Placement& placement() const { return placement_; }
  Collective& group() { return client_ ? static_cast<Collective&>(*client_) : local_group_; }
  // Null in a local run.
  Client* client() { return client_.get(); }
  // Whether the traffic with the servers is encrypted.
  bool has_key() const { return has_key_; }

  // Runs this worker's part, and leaves. If it throws, the other workers and the servers are told why.
  void run_worker(const std::function<void()>& work);

 private:
  std::vector<Address> start_processes(const ClusterFlags& flags, const Path& directory, Log& log);
  void start_own_entries(const ClusterFlags& flags, const Path& directory);

  Placement placement_;
  Handshake handshake_;
  bool has_key_ = false;
  LocalGroup local_group_;
  std::optional<Cleanup> contact_file_;
  std::unique_ptr<HostedServer> hosted_;
  std::unique_ptr<Client> client_;
  std::optional<LocalProcesses> processes_;  // last, as its watcher uses the client
};

}  // namespace rectool
