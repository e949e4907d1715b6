#pragma once

#include <cstdint>
#include <string>

namespace rectool {

// HOST:PORT, over IPv4.
struct Address {
  std::string host;
  uint16_t port = 0;

  // `origin` names the flag, for errors.
  static Address parse(std::string_view text, std::string_view origin);
  std::string str() const { return host + ":" + std::to_string(port); }

  // With a numeric host, which is what ZeroMQ can bind. `*` stands for every interface.
  Address resolved() const;
  // Says whether the host is one of this machine's addresses.
  bool is_own() const;
  bool is_loopback() const { return resolved().host.starts_with("127."); }
};

// This machine's address on the route to `peer`. Nothing is sent.
std::string own_host_towards(const Address& peer);
std::string host_name();
// One that nothing listens on just now.
Address free_loopback_address();

}  // namespace rectool
