#pragma once

#include <optional>

#include "core/base/log.h"
#include "net/transport/address.h"
#include "net/transport/job_key.h"
#include "net/transport/wire.h"

namespace rectool {

struct ListenOptions {
  Address address;  // port 0 takes a free one
  std::optional<JobKey> key;
  bool insecure = false;  // allows an address beyond loopback without a key
  double startup_timeout_s = 0;

  // Debian resolves a machine's own name to 127.0.1.1, where no other machine could connect. So, if the server may be
  // reached from outside, such a name stands for every interface.
  Address address_to_bind() const;
};

struct Request {
  size_t worker = 0;
  uint64_t sequence = 0;
  MessageType type = MessageType::kHello;
  Payload payload;
};

// A server's end of the connections of one job. It admits the workers, hands on each of their requests once and in
// order, and watches their heartbeats, all on a thread of its own: a long request does not make the server look dead.
class Listener {
 public:
  Listener(const ListenOptions& options, Log& log);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  const Address& address() const;
  // Returns 0 until the first worker has come.
  size_t workers() const;

  // Until the first worker has come, or the time for that is up.
  void wait_for_job();
  // Waits for a request. Null when every worker has left; throws if the job has failed.
  std::optional<Request> next();
  void reply(const Request& request, Payload payload);
  void refuse(const Request& request, const Error& error);
  // The workers that others are being kept waiting for.
  void set_awaited(std::vector<size_t> workers);

  // Any thread may call it.
  void fail(const Error& cause);

 private:
  class Sessions;
  std::unique_ptr<Sessions> sessions_;
};

}  // namespace rectool
