#pragma once

#include <optional>

#include "core/base/text.h"

namespace rectool {

struct AccessOptions {
  std::optional<std::string> key_file;
  bool insecure = false;
};

// Describes how the user asked for a job's processes to be started, or to find each other.
struct LaunchOptions {
  std::optional<uint64_t> workers;
  std::optional<uint64_t> server_count;
  std::optional<uint64_t> rank;
  std::optional<std::string> servers;
  std::optional<std::string> rendezvous;
  std::optional<std::string> worker_addresses;  // fleetrun's --workers
  AccessOptions access;
  // In fleetrun's way of starting, this process starts these servers and these other workers of its host.
  Names own_servers;
  std::vector<size_t> own_ranks;
  std::string launcher = "auto";  // With "none", a launcher's variables are ignored.
  Names command_line;             // for the workers that this process starts

  bool heeds_launcher() const { return launcher != "none"; }
};

}  // namespace rectool
