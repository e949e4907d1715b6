#pragma once

#include <array>
#include <map>
#include <memory>

#include "core/base/bytes.h"
#include "core/train/collective.h"

// What workers and servers say to each other. docs/wire.md describes it in full.
namespace rectool {

inline constexpr uint32_t kProtocolVersion = 3;
inline constexpr size_t kMaxPayloadBytes = size_t{1} << 30;
inline constexpr size_t kMaxWorkers = 4096;

enum class MessageType : uint32_t {
  // These come from a server.
  kReply = 1,
  kRefusal = 2,  // of one message
  kPong = 3,
  kFailure = 4,  // of the job
  // These come from a worker, outside the sequence of requests.
  kPing = 10,
  kAbort = 11,
  kHeartbeat = 12,  // on a second connection, where the server echoes it
  // Requests: numbered, and each handled once, in order.
  kHello = 20,
  kGoodbye = 21,
  kGather = 22,
  kSetup = 23,
  kPull = 24,
  kPush = 25,
  kApply = 26,
  kExchange = 27,
  kAudit = 28,
  kExportDense = 29,
  kExportRows = 30,
  kImportDense = 31,
  kImportRows = 32,
  kAddTogether = 33,
  kDropRows = 34,
  kDropVelocities = 35,
  kAddAlone = 36,
  kWritePart = 37,
  kLoadParts = 38,
};

// The first of a message's two frames. The first two fields stay where they are in every version.
struct Header {
  std::array<char, 4> magic{'r', 'e', 'c', 't'};
  uint32_t version = kProtocolVersion;
  MessageType type = MessageType::kPing;
  uint32_t worker = 0;
  uint64_t incarnation = 0;  // random: tells two processes of one rank apart
  uint64_t sequence = 0;
  uint64_t settled = 0;  // from a worker, it has all replies up to this; from a server, all requests
};

// The second frame. Copies share the bytes, so keeping one for a retry costs nothing.
class Payload {
 public:
  Payload() = default;
  Payload(std::shared_ptr<const void> owner, std::string_view bytes) : owner_(std::move(owner)), bytes_(bytes) {}
  Payload(std::string bytes) {
    auto owned = std::make_shared<const std::string>(std::move(bytes));
    bytes_ = *owned;
    owner_ = std::move(owned);
  }

  std::string_view bytes() const { return bytes_; }
  ByteReader reader() const { return ByteReader(bytes_); }

 private:
  std::shared_ptr<const void> owner_;
  std::string_view bytes_;
};

// A worker's first request.
struct Handshake {
  size_t workers = 0;
  double timeout_s = 0;
  double startup_timeout_s = 0;
  std::map<std::string, std::string> settings;  // all that the job's workers must agree on

  // A peer is given up in time for everyone to have exited by `timeout_s`.
  double silence_limit() const { return 0.75 * timeout_s; }
  double ping_interval() const { return std::min(timeout_s / 20, 1.0); }
  // Gives how long a process that is leaving waits for the others to have heard.
  double grace() const { return 2 * ping_interval(); }
};

std::string encode(const Handshake& handshake);
Handshake decode_handshake(const Payload& payload);

std::string encode(const Error& error);
Error decode_error(const Payload& payload);

std::string encode(const WorkerStatus::Snapshot& status);
WorkerStatus::Snapshot decode_status(const Payload& payload);

// A cluster failure, with the step and the way to go on.
Error job_failure(std::string_view cause, const WorkerStatus::Snapshot& status);

}  // namespace rectool
