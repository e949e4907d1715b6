#pragma once

#include <optional>

#include "core/base/log.h"
#include "net/transport/address.h"
#include "net/transport/job_key.h"
#include "net/transport/wire.h"

namespace rectool {

struct ClientOptions {
  std::vector<Address> servers;
  size_t rank = 0;
  Handshake handshake;
  std::optional<JobKey> key;
};

// A worker's connections to its servers, and through server 0 to the other workers. Each request is handled once and
// in order, whatever the network drops or repeats. A thread of its own keeps up the heartbeats, so a worker that is
// slow is never taken for dead. Once the job has failed, every call throws the cause.
class Client final : public Collective {
 public:
  struct Ticket {
    size_t server;
    uint64_t sequence;
  };

  Client(ClientOptions options, Log& log);
  ~Client() override;

  // Returns when all the servers have admitted this worker, and all the workers have come.
  void join();
  // The first step of `join`. False if server 0 has not admitted this worker within `seconds`.
  bool try_connect(double seconds);
  // Tells the servers that this worker is done.
  void leave();
  // Ends the job for everyone, unless it has failed already. Any thread may call it.
  void abort(const Error& cause);

  size_t servers() const;
  Ticket send(size_t server, MessageType type, Payload payload);
  // Sends each server the payload that payload_for(server) gives.
  template <class PayloadFor>
  std::vector<Ticket> send_to_all(MessageType type, const PayloadFor& payload_for) {
    std::vector<Ticket> tickets;
    for (size_t server = 0; server < servers(); ++server) tickets.push_back(send(server, type, payload_for(server)));
    return tickets;
  }
  // Each ticket is awaited once. A refusal is thrown.
  Payload await(Ticket ticket);

  size_t rank() const override;
  size_t size() const override;
  void post(std::string part, To receivers) override;
  Parts collect() override;
  Traffic traffic() const override;

 private:
  class Links;

  Ticket send_hello(size_t server);

  std::unique_ptr<Links> links_;
  std::optional<Ticket> first_hello_;
  std::deque<Ticket> posts_;
};

}  // namespace rectool
