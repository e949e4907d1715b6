#include "net/transport/sockets.h"

#include <sys/eventfd.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "core/base/machine.h"
#include "core/base/stopwatch.h"

namespace rectool {
namespace {

constexpr int kLingerMs = 100;  // enough for a last word; the default waits for a dead peer for ever
constexpr std::chrono::milliseconds kTick{25};
constexpr double kLongestTurn = 0.25;
constexpr size_t kMaxFramesKept = 8;
// Below this, copying is cheaper than sharing.
constexpr size_t kSharedBytes = 1 << 16;

zmq::message_t to_frame(const Payload& payload) {
  const std::string_view bytes = payload.bytes();
  if (bytes.size() < kSharedBytes) return zmq::message_t(bytes.begin(), bytes.end());
  return {const_cast<char*>(bytes.data()), bytes.size(),
          [](void*, void* owner) { delete static_cast<Payload*>(owner); }, new Payload(payload)};
}

}  // namespace

zmq::socket_t make_socket(zmq::context_t& context, zmq::socket_type type) {
  zmq::socket_t socket(context, type);
  socket.set(zmq::sockopt::linger, kLingerMs);
  return socket;
}

void require_descriptors(size_t count, std::string_view peers) {
  constexpr size_t kForFiles = 32;
  if (const uint64_t limit = raise_descriptor_limit(); count + kForFiles > limit) {
    throw ClusterError("{} need {} open files, and this process may have {}\n  raise the limit that `ulimit -Hn` shows",
                       peers, count + kForFiles, limit);
  }
}

void send_message(zmq::socket_t& socket, const Header& header, const Payload& payload, const std::string* route) {
  constexpr auto kMore = zmq::send_flags::dontwait | zmq::send_flags::sndmore;
  if (route != nullptr && !socket.send(zmq::buffer(*route), kMore)) return;
  if (socket.send(zmq::buffer(&header, sizeof header), kMore))
    socket.send(to_frame(payload), zmq::send_flags::dontwait);
}

std::optional<Frames> receive_frames(zmq::socket_t& socket, bool routed) {
  Frames frames;
  for (bool more = true; more;) {
    zmq::message_t part;
    if (!socket.recv(part, zmq::recv_flags::dontwait)) return std::nullopt;
    more = part.more();
    if (std::exchange(routed, false)) {
      frames.route = part.to_string();
    } else if (frames.parts.size() < kMaxFramesKept) {
      frames.parts.push_back(std::move(part));
    }
  }
  return frames;
}

Header Frames::header() const {
  Header header{.magic = {}};
  if (!parts.empty()) std::memcpy(&header, parts[0].data(), std::min(parts[0].size(), sizeof header));
  if (header.magic != Header().magic) throw ClusterError("malformed message: it is not rectool's");
  if (header.version != kProtocolVersion) {
    throw ClusterError(
        "a message of protocol version {} reached a rectool of version {}\n  run the same rectool everywhere",
        header.version, kProtocolVersion);
  }
  if (parts.size() != 2 || parts[0].size() != sizeof header)
    throw ClusterError("malformed message: expected a header and a payload");
  return header;
}

Payload Frames::take_payload() {
  auto frame = std::make_shared<const zmq::message_t>(std::move(parts[1]));
  return {frame, frame->to_string_view()};
}

SocketThread::SocketThread() : event_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (event_ < 0) throw IoError("too many open files\n  raise the limit with `ulimit -n`");
}

SocketThread::~SocketThread() {
  stop();
  close(event_);
}

void SocketThread::start(const std::vector<zmq::socket_t*>& sockets, std::function<void(double)> turn) {
  std::vector<zmq::pollitem_t> items{{nullptr, event_, ZMQ_POLLIN, 0}};
  for (zmq::socket_t* socket : sockets) items.push_back({socket->handle(), 0, ZMQ_POLLIN, 0});
  thread_ = std::thread([this, items = std::move(items), turn = std::move(turn)]() mutable {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);  // or ZeroMQ's calls would fail with EINTR
    Stopwatch watch;
    for (bool last = false; !last;) {
      zmq_poll(items.data(), static_cast<int>(items.size()), kTick.count());  // a failure is an early turn
      eventfd_t ignored = 0;
      eventfd_read(event_, &ignored);
      last = stopping_;
      turn(std::min(watch.lap(), kLongestTurn));
    }
  });
}

void SocketThread::wake() const { eventfd_write(event_, 1); }

void SocketThread::stop() {
  stopping_ = true;
  wake();
  if (thread_.joinable()) thread_.join();
}

}  // namespace rectool
