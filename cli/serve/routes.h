#pragma once

#include "cli/serve/prometheus.h"
#include "net/http/http_server.h"

namespace rectool {

// The routes of docs/openapi.yaml. Nothing of a request is logged.
class Routes final : public HttpHandler {
 public:
  // The watcher must outlive the object.
  explicit Routes(const RunWatcher& watcher) : watcher_(watcher) {}

  HttpResponse respond(const HttpRequest& request) override;
  void note_answer(std::string_view path, unsigned status, double seconds) override;

 private:
  const RunWatcher& watcher_;
  ServerMetrics metrics_;
};

}  // namespace rectool
