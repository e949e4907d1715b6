#include "net/transport/wire.h"

#include "core/base/text.h"

namespace rectool {

static_assert(std::has_unique_object_representations_v<Header> && sizeof(Header) == 40);

std::string encode(const Handshake& handshake) {
  ByteWriter writer;
  writer.put<uint64_t>(handshake.workers).put(handshake.timeout_s).put(handshake.startup_timeout_s);
  writer.put<uint64_t>(handshake.settings.size());
  for (const auto& [key, value] : handshake.settings) writer.put_array(key).put_array(value);
  return writer.take();
}

Handshake decode_handshake(const Payload& payload) {
  ByteReader reader = payload.reader();
  Handshake handshake{reader.get_up_to(kMaxWorkers), reader.get<double>(), reader.get<double>()};
  for (size_t left = reader.get_length(2 * sizeof(uint64_t)); left > 0; --left) {
    const std::string key = reader.get_text();
    handshake.settings[key] = reader.get_text();
  }
  reader.finish();
  if (!(handshake.timeout_s >= 0.1 && handshake.startup_timeout_s >= 0.1))
    throw ClusterError("malformed message: a timeout is out of range");
  return handshake;
}

std::string encode(const Error& error) {
  return ByteWriter().put(static_cast<uint64_t>(error.kind())).put_array(std::string_view(error.what())).take();
}

Error decode_error(const Payload& payload) {
  ByteReader reader = payload.reader();
  const ErrorKind kind = std::max(reader.get_up_to(ErrorKind::kGpu), ErrorKind::kIo);
  return {kind, reader.get_text()};
}

std::string encode(const WorkerStatus::Snapshot& status) {
  return ByteWriter().put(static_cast<uint64_t>(status.stage)).put(status.step).put_array(status.checkpoint).take();
}

WorkerStatus::Snapshot decode_status(const Payload& payload) {
  ByteReader reader = payload.reader();
  return {reader.get_up_to(Stage::kSave), reader.get<uint64_t>(), reader.get_text()};
}

Error job_failure(std::string_view cause, const WorkerStatus::Snapshot& status) {
  return ClusterError("{}\n  the job was at step {}; {}", cause, status.step,
                      status.checkpoint.empty()
                          ? "there is no checkpoint to resume from"
                          : fmt::format("start it again with --resume to go on from {}", status.checkpoint));
}

}  // namespace rectool
