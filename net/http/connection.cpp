#include "net/http/connection.h"

#include <boost/asio/post.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/write.hpp>

#include "core/base/error.h"
#include "core/base/text.h"

namespace rectool {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using boost::system::error_code;

constexpr size_t kReadBytes = size_t{16} << 10;
// Closing a socket with unread bytes resets it, and the client may then lose the answer.
constexpr double kLingerSeconds = 1;

std::string_view view_of(boost::beast::string_view text) { return {text.data(), text.size()}; }

// Its time does not depend on where the two differ.
bool is_same_secret(std::string_view given, std::string_view secret) {
  unsigned difference = given.size() == secret.size() ? 0 : 1;
  for (size_t i = 0; i < given.size(); ++i)
    difference |= static_cast<unsigned char>(given[i] ^ secret[i % secret.size()]);
  return difference == 0;
}

bool names_loopback(std::string_view host) {
  const std::string name = lower_case(host.substr(0, host.rfind(':')));
  error_code error;
  return name.empty() || name == "localhost" || asio::ip::make_address_v4(name, error).is_loopback();
}

HttpResponse respond_safely(HttpHandler& handler, const HttpRequest& request) {
  try {
    return handler.respond(request);
  } catch (...) {
    return HttpResponse::failure(500, current_error().what());
  }
}

}  // namespace

HttpConnection::HttpConnection(asio::ip::tcp::socket socket, HttpShared& server)
    : socket_(std::move(socket)),
      deadline_(socket_.get_executor()),
      server_(server),
      is_admitted_(server.admitted < server.options.max_connections),
      input_(2 * HttpOptions::kMaxHeaderBytes + kReadBytes) {
  server_.connections.insert(this);
  server_.admitted += is_admitted_ ? 1 : 0;
  // Beast reads only as much at a time as the buffer has room for.
  input_.reserve(kReadBytes);
}

HttpConnection::~HttpConnection() {
  server_.connections.erase(this);
  server_.admitted -= is_admitted_ ? 1 : 0;
}

void HttpConnection::start() {
  error_code ignored;
  socket_.set_option(asio::ip::tcp::no_delay(true), ignored);
  if (is_admitted_) return await_request();
  send(HttpResponse::failure(
      503, fmt::format("the server has its limit of {}", count_of(server_.options.max_connections, "connection"))));
}

void HttpConnection::close_if_idle() {
  // A client does not expect a connection that it has just opened to close, and would not try again.
  if (is_idle_ && is_new_) return set_deadline(kLingerSeconds);
  error_code ignored;
  if (is_idle_ && socket_.available(ignored) == 0) socket_.cancel(ignored);
}

// It shuts the socket, since cancelling would miss an operation that is between two of its steps.
void HttpConnection::set_deadline(double seconds) {
  deadline_.expires_after(std::chrono::duration_cast<std::chrono::nanoseconds>(std::chrono::duration<double>(seconds)));
  deadline_.async_wait([weak = weak_from_this()](error_code error) {
    const std::shared_ptr<HttpConnection> self = weak.lock();
    if (error || !self || !self->is_overdue()) return;
    self->socket_.shutdown(self->is_sending_ ? asio::socket_base::shutdown_both : asio::socket_base::shutdown_receive,
                           error);
  });
}

void HttpConnection::await_request() {
  parser_.reset();
  path_.clear();
  if (input_.size() > 0) return on_first_bytes({});
  is_idle_ = true;
  set_deadline(server_.options.timeout_s);
  socket_.async_wait(asio::socket_base::wait_read,
                     [self = shared_from_this()](error_code error) { self->on_first_bytes(error); });
  if (server_.is_stopping) close_if_idle();
}

void HttpConnection::on_first_bytes(error_code error) {
  is_idle_ = is_new_ = false;
  if (error || is_overdue()) return;
  since_request_ = {};
  set_deadline(server_.options.timeout_s);
  parser_.emplace();
  parser_->header_limit(HttpOptions::kMaxHeaderBytes);
  parser_->body_limit(HttpOptions::kMaxBodyBytes);
  http::async_read_header(socket_, input_, *parser_, then(&HttpConnection::on_header));
}

void HttpConnection::on_header(error_code error) {
  if (error) return refuse_unreadable(error);
  const std::string_view target = view_of(parser_->get().target());
  path_ = target.substr(0, target.find('?'));
  if (std::optional<HttpResponse> refusal = check_access()) return send(std::move(*refusal));
  if (!boost::beast::iequals(parser_->get()[http::field::expect], "100-continue")) return read_body({});
  static constexpr std::string_view kContinue = "HTTP/1.1 100 Continue\r\n\r\n";
  is_sending_ = true;
  asio::async_write(socket_, asio::buffer(kContinue.data(), kContinue.size()), then(&HttpConnection::read_body));
}

std::optional<HttpResponse> HttpConnection::check_access() const {
  const HttpOptions& options = server_.options;
  if (options.requires_loopback_host && !names_loopback(view_of(parser_->get()[http::field::host])))
    return HttpResponse::failure(
        403,
        "without a key, the Host must be localhost or 127.0.0.1; behind a proxy, give the server a key or --insecure");
  // A browser names the page that a request comes from.
  const std::string_view origin = view_of(parser_->get()[http::field::origin]);
  if (options.requires_loopback_host && !names_loopback(origin.substr(origin.rfind('/') + 1)))
    return HttpResponse::failure(403, "without a key, only pages of this machine may send requests");
  if (!options.key || path_ == options.path_without_key) return std::nullopt;
  constexpr std::string_view kScheme = "bearer ";
  const std::string_view given = view_of(parser_->get()[http::field::authorization]);
  if (lower_case(given.substr(0, kScheme.size())) == kScheme &&
      is_same_secret(trim(given.substr(kScheme.size())), *options.key))
    return std::nullopt;
  return HttpResponse::failure(401, "send the server's key, in the header `Authorization: Bearer KEY`");
}

void HttpConnection::read_body(error_code error) {
  is_sending_ = false;
  if (!error) http::async_read(socket_, input_, *parser_, then(&HttpConnection::on_body));
}

void HttpConnection::refuse_unreadable(error_code error) {
  if (!parser_->got_some()) return;
  if (is_overdue())
    return send(
        HttpResponse::failure(408, fmt::format("the request took over {} s to arrive", server_.options.timeout_s)));
  if (error == http::error::body_limit)
    return send(
        HttpResponse::failure(413, "the body is over the limit of " + format_bytes(HttpOptions::kMaxBodyBytes)));
  if (error == http::error::header_limit || error == http::error::buffer_overflow)
    return send(
        HttpResponse::failure(431, "the header is over the limit of " + format_bytes(HttpOptions::kMaxHeaderBytes)));
  send(HttpResponse::failure(400, "this is not a whole HTTP request: " + error.message()));
}

void HttpConnection::on_body(error_code error) {
  if (error) return refuse_unreadable(error);
  deadline_.cancel();
  HttpRequest request{std::string(parser_->get().method_string()), path_, std::move(parser_->get().body())};
  if (request.method != "POST") return send(respond_safely(server_.handler, request));
  if (server_.in_hand >= server_.options.workers + server_.options.max_waiting)
    return send(HttpResponse::failure(503, "the server is overloaded"));
  hand_to_worker(std::move(request));
}

// The worker gives its reference back with the answer, so a connection always ends on the server's own thread.
void HttpConnection::hand_to_worker(HttpRequest request) {
  ++server_.in_hand;
  auto home = asio::prefer(socket_.get_executor(), asio::execution::outstanding_work.tracked);
  asio::post(server_.workers,
             [self = shared_from_this(), home = std::move(home), request = std::move(request)]() mutable {
               HttpResponse response = respond_safely(self->server_.handler, request);
               asio::post(home, [self = std::move(self), response = std::move(response)]() mutable {
                 --self->server_.in_hand;
                 self->send(std::move(response));
               });
             });
}

void HttpConnection::send(HttpResponse response) {
  server_.handler.note_answer(path_, response.status, since_request_.seconds());
  const bool is_whole = parser_ && parser_->is_done();
  response_ = {static_cast<http::status>(response.status), is_whole ? parser_->get().version() : 11};
  response_.keep_alive(is_whole && parser_->get().keep_alive() && !server_.is_stopping);
  response_.set(http::field::content_type, std::string(response.content_type));
  response_.set("X-Content-Type-Options", "nosniff");
  if (response.status == 401) response_.set(http::field::www_authenticate, "Bearer");
  if (response.status == 405) response_.set(http::field::allow, std::string(response.allowed_method));
  if (response.status == 503) response_.set(http::field::retry_after, "1");
  response_.content_length(response.body.size());
  if (!is_whole || parser_->get().method() != http::verb::head) response_.body() = std::move(response.body);
  is_sending_ = true;
  set_deadline(server_.options.timeout_s);
  http::async_write(socket_, response_, then(&HttpConnection::on_sent));
}

void HttpConnection::on_sent(error_code error) {
  is_sending_ = false;
  if (error) return;
  if (std::exchange(response_, {}).keep_alive()) return await_request();
  socket_.shutdown(asio::socket_base::shutdown_send, error);
  set_deadline(kLingerSeconds);
  discard_input(error);
}

void HttpConnection::discard_input(error_code error) {
  input_.clear();
  if (!error && !is_overdue())
    socket_.async_read_some(input_.prepare(kReadBytes), then(&HttpConnection::discard_input));
}

}  // namespace rectool
