#pragma once

#include <array>
#include <string>

namespace rectool {

// The secret that a job's processes share. Both CURVE key pairs are derived from it, so knowing it is the only way to
// be a server's client, or a client's server.
class JobKey {
 public:
  struct Pair {
    std::array<unsigned char, 32> public_key;
    std::array<unsigned char, 32> secret_key;
  };

  explicit JobKey(std::string secret) : secret_(std::move(secret)) {}
  static JobKey generate();

  const std::string& secret() const { return secret_; }
  Pair server() const { return derive("server"); }
  Pair client() const { return derive("client"); }

 private:
  Pair derive(std::string_view role) const;

  std::string secret_;
};

}  // namespace rectool
