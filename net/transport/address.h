#pragma once

#include <cstdint>
#include <string>
#include "core/base/log.h"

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
  // Says whether it means loopback on every machine. A machine's own name often resolves to loopback only there.
  bool names_loopback() const { return host.starts_with("127.") || host == "localhost"; }
  // Waits for the name to resolve, as a new pod's does only after a while. It is an error if it does not in time.
  void await_name(double seconds, Log& log) const;
  // Says whether something there takes a connection and closes it without a word, as a forwarder does whose server is
  // not up.
  bool hangs_up() const;
};

// This machine's address on the route to `peer`. Nothing is sent.
std::string own_host_towards(const Address& peer);
std::string host_name();
// One that nothing listens on just now.
Address free_loopback_address();

}  // namespace rectool
