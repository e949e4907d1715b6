#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "net/transport/address.h"

namespace rectool {

struct HttpRequest {
  std::string method;
  std::string path;  // without its query
  std::string body;
};

struct HttpResponse {
  unsigned status = 200;
  std::string body;
  std::string_view content_type = "application/json";
  std::string_view allowed_method;  // for the status 405

  // Its body is {"error": message}.
  static HttpResponse failure(unsigned status, std::string_view message);
};

class HttpHandler {
 public:
  virtual ~HttpHandler() = default;

  // A POST is handled on any of the workers. Anything else is handled on the server's own thread, and must be quick.
  virtual HttpResponse respond(const HttpRequest& request) = 0;
  // The server's own thread calls this for each answer, including those that the handler had no part in.
  virtual void note_answer(std::string_view path, unsigned status, double seconds) = 0;
};

struct HttpOptions {
  static constexpr size_t kMaxHeaderBytes = size_t{16} << 10;
  static constexpr size_t kMaxBodyBytes = size_t{4} << 20;

  Address address;
  size_t workers = 1;
  size_t max_connections = 512;
  size_t max_waiting = 64;  // requests that no worker has started yet
  double timeout_s = 30;    // for an idle connection, for reading a request, and for writing an answer
  std::optional<std::string> key;
  std::string path_without_key;
  // A web page can make a browser call loopback, but only under the page's own host name.
  bool requires_loopback_host = false;
};

// HTTP/1.1 with keep-alive. One thread reads and writes for all the connections, so a slow client holds up no worker.
class HttpServer {
 public:
  // It starts to listen. The handler must outlive the object.
  HttpServer(const HttpOptions& options, HttpHandler& handler);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  ~HttpServer();

  Address address() const;
  // Serves until `should_stop` says so, and then finishes the requests that have begun.
  void run(const std::function<bool()>& should_stop);

 private:
  class Listener;
  std::unique_ptr<Listener> listener_;
};

}  // namespace rectool
