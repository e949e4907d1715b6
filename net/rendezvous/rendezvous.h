#pragma once

#include "core/base/file.h"
#include "net/rendezvous/hosted_server.h"
#include "net/transport/client.h"

namespace rectool {

// Ranks that each host a server have to learn each other's addresses. They do so at a server that rank 0 runs for the
// purpose, found at a given address or through a file.
struct RendezvousOptions {
  size_t rank = 0;
  Handshake handshake;
  std::optional<JobKey> key;  // with a file, rank 0 makes one if there is none
  bool insecure = false;
  std::optional<Address> address;
  Path file;
  bool one_host = false;
  std::vector<Path> checkpoint_roots;  // where the rank's server may write and read its parts of checkpoints
};

struct Rendezvous {
  std::unique_ptr<HostedServer> own;
  std::vector<Address> servers;  // by rank
  std::optional<JobKey> key;
};

Rendezvous meet(const RendezvousOptions& options, Log& log);

}  // namespace rectool
