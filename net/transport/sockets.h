#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <thread>
#include <zmq.hpp>

#include "net/transport/wire.h"

// The two ends of a connection share this code. Only net's sources include it.
namespace rectool {

zmq::socket_t make_socket(zmq::context_t& context, zmq::socket_type type);

// Makes sure that the process may open so many sockets beside its files. `peers` names them, as in "300 servers".
void require_descriptors(size_t count, std::string_view peers);

// It never blocks. A message that cannot be queued is lost like any other, and the protocol makes up for it.
void send_message(zmq::socket_t& socket, const Header& header, const Payload& payload,
                  const std::string* route = nullptr);

struct Frames {
  std::string route;
  std::vector<zmq::message_t> parts;

  // Throws ClusterError unless this is a message of this protocol and version.
  Header header() const;
  Payload take_payload();
};

// The next message, if one is waiting.
std::optional<Frames> receive_frames(zmq::socket_t& socket, bool routed);

// A thread that owns some sockets. Others leave it work under a mutex, and wake it.
class SocketThread {
 public:
  SocketThread();
  SocketThread(const SocketThread&) = delete;
  SocketThread& operator=(const SocketThread&) = delete;
  ~SocketThread();

  // Calls turn(seconds) whenever a socket has a message, after a `wake`, and otherwise several times a second.
  // `seconds` is the time since the last turn, less any for which this process was itself suspended: its peers
  // were not silent then, only unheard.
  void start(const std::vector<zmq::socket_t*>& sockets, std::function<void(double)> turn);
  void wake() const;
  // The thread takes one more turn, and then ends.
  void stop();

 private:
  int event_;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace rectool
