#pragma once

// Boost 1.74 needs this first.
#include <utility>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <set>

#include "core/base/stopwatch.h"
#include "net/http/http_server.h"

namespace rectool {

class HttpConnection;

// What the connections of one server share. The workers touch only the handler.
struct HttpShared {
  HttpOptions options;
  HttpHandler& handler;
  std::set<HttpConnection*> connections;
  size_t admitted = 0;  // the connections that are not just being refused
  size_t in_hand = 0;   // the requests that a worker has, or that wait for one
  bool is_stopping = false;
  boost::asio::thread_pool workers{options.workers};
};

// Reads a request, answers it, and starts again. It lives as long as some operation of its own is pending.
class HttpConnection : public std::enable_shared_from_this<HttpConnection> {
 public:
  HttpConnection(boost::asio::ip::tcp::socket socket, HttpShared& server);
  HttpConnection(const HttpConnection&) = delete;
  HttpConnection& operator=(const HttpConnection&) = delete;
  ~HttpConnection();

  void start();
  void close_if_idle();

 private:
  using Step = void (HttpConnection::*)(boost::system::error_code);

  // Gives a handler that keeps the connection alive until it has called the step.
  auto then(Step step) {
    return [self = shared_from_this(), step](boost::system::error_code error, size_t) { ((*self).*step)(error); };
  }
  void set_deadline(double seconds);
  bool is_overdue() const { return deadline_.expiry() <= std::chrono::steady_clock::now(); }
  void await_request();
  void on_first_bytes(boost::system::error_code error);
  void on_header(boost::system::error_code error);
  void read_body(boost::system::error_code error);
  void on_body(boost::system::error_code error);
  void refuse_unreadable(boost::system::error_code error);
  std::optional<HttpResponse> check_access() const;
  void hand_to_worker(HttpRequest request);
  void send(HttpResponse response);
  void on_sent(boost::system::error_code error);
  void discard_input(boost::system::error_code error);

  boost::asio::ip::tcp::socket socket_;
  boost::asio::steady_timer deadline_;
  HttpShared& server_;
  bool is_admitted_;
  bool is_new_ = true;  // whether it has yet to start a request
  bool is_idle_ = false;
  bool is_sending_ = false;
  boost::beast::flat_buffer input_;
  std::optional<boost::beast::http::request_parser<boost::beast::http::string_body>> parser_;
  std::string path_;
  Stopwatch since_request_;
  boost::beast::http::response<boost::beast::http::string_body> response_;
};

}  // namespace rectool
