#pragma once

#include <thread>

#include "net/transport/listener.h"

namespace rectool {

// A server on a thread of a worker's process.
class HostedServer {
 public:
  explicit HostedServer(const ListenOptions& options, std::vector<Path> checkpoint_roots = {});
  HostedServer(const HostedServer&) = delete;
  HostedServer& operator=(const HostedServer&) = delete;
  // Ends the job, if it has not ended.
  ~HostedServer();

  const Address& address() const { return listener_.address(); }
  // Until all the workers have left, or the job has failed.
  void wait();

 private:
  SilentLog silent_;  // its worker reports whatever matters
  Listener listener_;
  std::thread thread_;
};

}  // namespace rectool
