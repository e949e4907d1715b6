#include "net/transport/job_key.h"

#include <fmt/ranges.h>
#include <sodium.h>

#include "core/base/error.h"

namespace rectool {
namespace {

void start_sodium() {
  if (sodium_init() < 0) throw IoError("libsodium could not start");
}

}  // namespace

JobKey JobKey::generate() {
  start_sodium();
  std::array<unsigned char, 32> bytes{};
  randombytes_buf(bytes.data(), bytes.size());
  return JobKey(fmt::format("{:02x}", fmt::join(bytes, "")));
}

JobKey::Pair JobKey::derive(std::string_view role) const {
  start_sodium();
  const std::string input = fmt::format("rectool {} {}", role, secret_);
  std::array<unsigned char, crypto_box_SEEDBYTES> seed{};
  crypto_generichash(seed.data(), seed.size(), reinterpret_cast<const unsigned char*>(input.data()), input.size(),
                     nullptr, 0);
  Pair pair{};
  crypto_box_seed_keypair(pair.public_key.data(), pair.secret_key.data(), seed.data());
  return pair;
}

}  // namespace rectool
