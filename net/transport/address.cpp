#include "net/transport/address.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <memory>

#include <thread>
#include "core/base/error.h"
#include "core/base/stopwatch.h"
#include "core/base/text.h"

namespace rectool {
namespace {

sockaddr_in look_up(const Address& address) {
  const addrinfo hints{.ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const std::string host = address.host == "*" ? "0.0.0.0" : address.host;
  if (const int status = getaddrinfo(host.c_str(), std::to_string(address.port).c_str(), &hints, &found); status != 0) {
    throw ClusterError("cannot find the address of {}: {}\n  give a host name that resolves, or an IPv4 address",
                       quote(address.host), gai_strerror(status));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
  return *reinterpret_cast<const sockaddr_in*>(found->ai_addr);
}

std::string numeric_host(const sockaddr_in& address) {
  std::array<char, INET_ADDRSTRLEN> text{};
  return inet_ntop(AF_INET, &address.sin_addr, text.data(), text.size());
}

}  // namespace

Address Address::parse(std::string_view text, std::string_view origin) {
  const size_t colon = text.find(':');
  const std::optional<uint64_t> port =
      colon == std::string_view::npos ? std::nullopt : parse_canonical(text.substr(colon + 1));
  const auto in_host = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '.' || c == '-' || c == '_' || c == '*';
  };
  if (!port || *port > UINT16_MAX || colon == 0 || !std::ranges::all_of(text.substr(0, colon), in_host)) {
    throw ConfigError("{}: expected HOST:PORT, such as 127.0.0.1:7000, found {}", origin, quote(text));
  }
  return {std::string(text.substr(0, colon)), static_cast<uint16_t>(*port)};
}

Address Address::resolved() const { return {numeric_host(look_up(*this)), port}; }

void Address::await_name(double seconds, Log& log) const {
  const Stopwatch watch;
  for (bool is_first = true;; is_first = false) {
    try {
      look_up(*this);
      return;
    } catch (const Error&) {
      if (watch.seconds() >= seconds) throw;
    }
    if (is_first) log.info("waiting for the name {} to resolve", quote(host));
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
  }
}

bool Address::hangs_up() const {
  constexpr timeval kPatience{.tv_usec = 200'000};
  const sockaddr_in address = look_up(*this);
  const int probe = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO})
    setsockopt(probe, SOL_SOCKET, option, &kPatience, sizeof kPatience);
  // A ZeroMQ server greets first, whatever its key.
  char greeting = 0;
  const bool failed = connect(probe, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0;
  const ssize_t received = failed ? -1 : recv(probe, &greeting, 1, 0);
  const bool closed = received == 0 || (received < 0 && (errno == ECONNRESET || errno == ECONNREFUSED));
  close(probe);
  return closed;
}

std::string own_host_towards(const Address& peer) {
  sockaddr_in address = look_up(peer);
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t length = sizeof address;
  // Connecting a datagram socket only chooses the route.
  const int probe = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  const bool routed = connect(probe, generic, length) == 0 && getsockname(probe, generic, &length) == 0;
  close(probe);
  if (!routed) throw ClusterError("this machine has no route to {}", peer.str());
  return numeric_host(address);
}

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

// Binding tells both, and sends nothing.
static std::optional<uint16_t> free_port_on(const std::string& host) {
  sockaddr_in address = look_up({host});
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t length = sizeof address;
  const int probe = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  address.sin_port = 0;
  const bool bound = bind(probe, generic, length) == 0 && getsockname(probe, generic, &length) == 0;
  close(probe);
  return bound ? std::optional(ntohs(address.sin_port)) : std::nullopt;
}

bool Address::is_own() const { return free_port_on(host).has_value(); }

Address free_loopback_address() {
  const std::optional<uint16_t> port = free_port_on("127.0.0.1");
  if (!port) throw ClusterError("this machine has no free port on its loopback address");
  return {"127.0.0.1", *port};
}

}  // namespace rectool
