#include "net/rendezvous/hosted_server.h"

#include "core/model/host_backend.h"
#include "net/params/server.h"

namespace rectool {

HostedServer::HostedServer(const ListenOptions& options, std::vector<Path> checkpoint_roots)
    : listener_(options, silent_) {
  thread_ = std::thread([this, roots = std::move(checkpoint_roots)] {
    try {
      ThreadPool pool(1);
      serve(listener_, roots, *make_backend(pool), pool);
    } catch (const std::exception& error) {
      listener_.fail(ClusterError("the server on {} failed: {}", address().str(), error.what()));  // unless it knows
    }
  });
}

HostedServer::~HostedServer() {
  listener_.fail(ClusterError("the worker that hosts the server on {} has stopped", address().str()));
  wait();
}

void HostedServer::wait() {
  if (thread_.joinable()) thread_.join();
}

}  // namespace rectool
