#include "net/http/http_server.h"

#include <nlohmann/json.hpp>

#include "core/base/error.h"
#include "core/base/json.h"
#include "net/http/connection.h"

namespace rectool {

HttpResponse HttpResponse::failure(unsigned status, std::string_view message) {
  return {status, to_text(Json{{"error", message}}, -1)};
}

class HttpServer::Listener {
 public:
  using Tcp = boost::asio::ip::tcp;
  using ErrorCode = boost::system::error_code;

  Listener(const HttpOptions& options, HttpHandler& handler) : shared_{options, handler} {
    const Address own = options.address.resolved();
    try {
      acceptor_ = Tcp::acceptor(context_, {boost::asio::ip::make_address(own.host), own.port});
    } catch (const boost::system::system_error& error) {
      throw IoError("--listen: cannot listen on {}: {}\n  choose another address, or port 0 for a free one",
                    printable(options.address.str()), error.code().message());
    }
    acceptor_.non_blocking(true);
  }
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener() { shared_.workers.join(); }

  Address address() const {
    const Tcp::endpoint own = acceptor_.local_endpoint();
    return {own.address().to_string(), own.port()};
  }

  void run(const std::function<bool()>& should_stop) {
    await_connections();
    tick(should_stop);
    context_.run();
  }

 private:
  // Returns false if the system has refused a connection, as it does when there are no more descriptors.
  bool accept_waiting() {
    for (ErrorCode error; !error;) {
      Tcp::socket socket = acceptor_.accept(error);
      if (error == boost::asio::error::would_block) return true;
      // Refusing politely takes a descriptor too, so beyond this the connection is only closed.
      if (!error && shared_.connections.size() < 2 * shared_.options.max_connections + kSpareRefusals)
        std::make_shared<HttpConnection>(std::move(socket), shared_)->start();
    }
    return false;
  }

  void await_connections() {
    is_accepting_ = true;
    acceptor_.async_wait(Tcp::acceptor::wait_read, [this](ErrorCode error) {
      is_accepting_ = false;
      if (!error && !shared_.is_stopping && accept_waiting()) await_connections();
    });
  }

  void tick(const std::function<bool()>& should_stop) {
    constexpr std::chrono::milliseconds kPeriod{50};
    if (should_stop()) return stop();
    if (!is_accepting_) await_connections();
    timer_.expires_after(kPeriod);
    timer_.async_wait([this, &should_stop](ErrorCode) { tick(should_stop); });
  }

  void stop() {
    shared_.is_stopping = true;
    accept_waiting();
    acceptor_.close();
    for (HttpConnection* connection : shared_.connections) connection->close_if_idle();
  }

  static constexpr size_t kSpareRefusals = 64;

  HttpShared shared_;
  boost::asio::io_context context_{1};
  Tcp::acceptor acceptor_{context_};
  boost::asio::steady_timer timer_{context_};
  bool is_accepting_ = false;
};

HttpServer::HttpServer(const HttpOptions& options, HttpHandler& handler)
    : listener_(std::make_unique<Listener>(options, handler)) {}
HttpServer::~HttpServer() = default;

Address HttpServer::address() const { return listener_->address(); }
void HttpServer::run(const std::function<bool()>& should_stop) { listener_->run(should_stop); }

}  // namespace rectool
