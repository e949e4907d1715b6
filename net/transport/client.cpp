#include "net/transport/client.h"

#include <condition_variable>
#include <random>

#include "core/base/stopwatch.h"
#include "core/base/text.h"
#include "net/transport/sockets.h"

namespace rectool {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr int kHandshakeFailures =
    ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL | ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL | ZMQ_EVENT_HANDSHAKE_FAILED_AUTH;
// One failed handshake may be a server on its way out, and after some ZeroMQ does not try again.
constexpr double kHandshakeSeconds = 1;
constexpr double kSecondsBeforeLoggingWait = 10;

struct Call {
  MessageType type;
  Payload payload;
  std::optional<Payload> reply;
  bool refused = false;
};

// The connection to one server.
struct Link {
  std::string name;
  Address address;
  zmq::socket_t socket;
  zmq::socket_t monitor;
  // Pings queue behind a long message. So once they go unanswered, heartbeats take a connection of their own.
  std::optional<zmq::socket_t> heartbeats;
  // Its own, so that a server that is listed twice sees two workers, and refuses one.
  uint64_t incarnation = uint64_t{std::random_device()()} << 32 | std::random_device()();

  std::map<uint64_t, Call> calls;  // until their replies are awaited
  uint64_t issued = 0;
  uint64_t sent = 0;

  bool heard = false;
  bool finished = false;  // it needs no more from this worker
  std::optional<double> since_rejected;
  bool hangs_up = false;
  double silence = 0;
  double since_message = 0;  // on the main connection
  double since_ping = 0;
  std::string waiting_for;  // as the server last said

  uint64_t settled() const {
    const auto open = std::ranges::find_if(calls, [](const auto& entry) { return !entry.second.reply; });
    return open == calls.end() ? issued : open->first - 1;
  }
};

}  // namespace

class Client::Links {
 public:
  Links(ClientOptions given, const WorkerStatus& status, Log& log)
      : options(std::move(given)), status_(status), log_(log) {
    // A server takes four ZeroMQ sockets, with a descriptor each, and two connections.
    require_descriptors(6 * options.servers.size(), count_of(options.servers.size(), "server"));
    context_.set(zmq::ctxopt::max_sockets, static_cast<int>(4 * options.servers.size()));
    for (const Address& server : options.servers) connect(server);
    std::vector<zmq::socket_t*> sockets;
    for (Link& link : links_) sockets.insert(sockets.end(), {&link.socket, &link.monitor});
    thread_.start(sockets, [this](double seconds) { turn(seconds); });
  }
  Links(const Links&) = delete;
  Links& operator=(const Links&) = delete;

  ~Links() {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, Seconds(options.handshake.grace()), [&] {
      return !failure_ || std::ranges::all_of(links_, [](const Link& link) { return link.finished || !link.heard; });
    });
    lock.unlock();
    thread_.stop();
    for (Link& link : links_) zmq_socket_monitor(link.socket.handle(), nullptr, 0);
  }

  Ticket send(size_t server, MessageType type, Payload payload) {
    if (payload.bytes().size() > kMaxPayloadBytes) {
      throw ClusterError(
          "a message of {} is over the limit of {}\n  use more servers, or a smaller batch or validation set",
          format_bytes(static_cast<double>(payload.bytes().size())), format_bytes(kMaxPayloadBytes));
    }
    const std::lock_guard lock(mutex_);
    if (failure_) throw Error(*failure_);
    Link& link = links_[server];
    link.calls.emplace(++link.issued, Call{type, std::move(payload)});
    thread_.wake();
    return {server, link.issued};
  }

  bool answered_within(Ticket ticket, double seconds) {
    std::unique_lock lock(mutex_);
    const Call& call = links_[ticket.server].calls.at(ticket.sequence);
    changed_.wait_for(lock, Seconds(seconds), [&] { return call.reply || failure_; });
    return call.reply.has_value();
  }

  // It has no deadline of its own: the thread fails the job if the server goes silent, and the server if a worker does.
  Payload await(Ticket ticket) {
    Link& link = links_[ticket.server];
    const Stopwatch watch;
    for (double patience = std::min(kSecondsBeforeLoggingWait, options.handshake.timeout_s / 2);
         !answered_within(ticket, patience); patience *= 2) {
      const std::lock_guard lock(mutex_);
      if (failure_) throw Error(*failure_);
      log_.info("worker {} has waited {} for {}", options.rank, format_duration(watch.seconds()),
                link.waiting_for.empty() || link.silence > options.handshake.grace()
                    ? link.name + (link.heard ? "" : ", which has not started")
                    : link.waiting_for);
    }
    const std::lock_guard lock(mutex_);
    const Call call = std::move(link.calls.extract(ticket.sequence).mapped());
    if (!call.refused) return *call.reply;
    const Error refusal = decode_error(*call.reply);
    throw Error(refusal.kind(), fmt::format("{}: {}", link.name, refusal.what()));
  }

  // From now on a server's silence means that it has exited.
  void start_leaving() {
    const std::lock_guard lock(mutex_);
    leaving_ = true;
  }

  void abort(const Error& cause) {
    const std::lock_guard lock(mutex_);
    fail(cause);
    thread_.wake();
  }

  Traffic traffic() const {
    const std::lock_guard lock(mutex_);
    return traffic_;
  }

  const ClientOptions options;

 private:
  zmq::socket_t make_dealer() {
    zmq::socket_t socket = make_socket(context_, zmq::socket_type::dealer);
    socket.set(zmq::sockopt::immediate, true);  // nothing piles up for a server that is not there
    if (options.key) {
      const JobKey::Pair own = options.key->client();
      socket.set(zmq::sockopt::curve_serverkey, zmq::buffer(options.key->server().public_key));
      socket.set(zmq::sockopt::curve_publickey, zmq::buffer(own.public_key));
      socket.set(zmq::sockopt::curve_secretkey, zmq::buffer(own.secret_key));
    }
    return socket;
  }

  void connect(const Address& server) {
    Link& link = links_.emplace_back(Link{.name = fmt::format("server {} ({})", links_.size(), server.str()),
                                          .address = server,
                                          .socket = make_dealer(),
                                          .monitor = make_socket(context_, zmq::socket_type::pair)});
    const std::string events = fmt::format("inproc://events-{}", links_.size());
    zmq_socket_monitor(link.socket.handle(), events.c_str(),
                       ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_DISCONNECTED | kHandshakeFailures);
    link.monitor.connect(events);
    link.socket.connect("tcp://" + server.str());
  }

  void fail(const Error& cause) {
    if (failure_) return;
    failure_ = cause;
    for (Link& link : links_) link.since_ping = options.handshake.ping_interval();
    changed_.notify_all();
  }

  void turn(double seconds) {
    const std::lock_guard lock(mutex_);
    for (Link& link : links_) {
      try {
        while (std::optional<Frames> event = receive_frames(link.monitor, false)) take_event(link, *event);
        while (std::optional<Frames> frames = receive_frames(link.socket, false)) take_message(link, *frames);
        while (link.heartbeats && receive_frames(*link.heartbeats, false)) link.silence = 0;
        while (link.sent < link.issued && !failure_) send_request(link, ++link.sent, true);
        check_timeouts(link, seconds);
      } catch (const std::exception& error) {
        link.finished = true;
        fail(ClusterError("{}: {}", link.name, error.what()));
      }
    }
  }

  void take_event(Link& link, const Frames& event) {
    const auto kind = ByteReader(event.parts.front().to_string_view()).get<uint16_t>();
    if (kind == ZMQ_EVENT_DISCONNECTED) {
      // A server exits on the last goodbye, and ZeroMQ discards a reply that is unread when the connection closes.
      if (!leaving_) return;
      for (auto& entry : link.calls) entry.second.reply.emplace();
      link.finished = true;
      changed_.notify_all();
    } else if (kind == ZMQ_EVENT_HANDSHAKE_SUCCEEDED) {
      link.since_rejected.reset();
      link.sent = link.settled();  // a new connection has lost what was on the old one
    } else if (!link.heard && !link.since_rejected) {
      link.hangs_up = link.address.hangs_up();
      if (!link.hangs_up) link.since_rejected = 0;
    }
  }

  void take_message(Link& link, Frames& frames) {
    const Header header = frames.header();
    const Payload payload = frames.take_payload();
    traffic_.received += sizeof header + payload.bytes().size();
    link.heard = true;
    link.silence = link.since_message = 0;
    if (header.type == MessageType::kFailure) {
      link.finished = true;
      fail(decode_error(payload));
    } else if (header.type == MessageType::kPong) {
      return take_pong(link, header, payload);
    } else if (const auto found = link.calls.find(header.sequence); found != link.calls.end() && !found->second.reply) {
      found->second = {found->second.type, {}, payload, header.type == MessageType::kRefusal};
    }
    changed_.notify_all();
  }

  // A ping follows the requests before it, and its pong the replies. Whatever has not come by then is lost, so nothing
  // is sent again merely because it is slow.
  void take_pong(Link& link, const Header& header, const Payload& payload) {
    ByteReader reader = payload.reader();
    link.waiting_for = printable(reader.get_text());
    for (const uint64_t answered : reader.get_array<std::vector<uint64_t>>()) send_request(link, answered, false);
    if (header.settled < header.sequence) link.sent = std::min(link.sent, header.settled);
  }

  void send_request(Link& link, uint64_t sequence, bool with_payload) {
    const auto found = link.calls.find(sequence);
    if (found == link.calls.end() || found->second.reply) return;
    transmit(link, found->second.type, sequence, with_payload ? found->second.payload : Payload());
  }

  void check_timeouts(Link& link, double seconds) {
    if (link.finished) return;
    if (link.since_rejected) *link.since_rejected += seconds;
    if (!link.heard && link.since_rejected >= kHandshakeSeconds) {
      throw ClusterError("it refuses the connection\n  {}",
                         options.key ? "it has another job key or none, or is not a rectool server"
                                     : "if it has a job key, give the same with --key-file or RECTOOL_KEY");
    }
    const Handshake& times = options.handshake;
    link.since_ping += seconds;
    if (link.since_ping >= times.ping_interval()) {
      link.since_ping = 0;
      if (failure_) {
        transmit(link, MessageType::kAbort, 0, encode(*failure_));
      } else {
        transmit(link, MessageType::kPing, link.sent, encode(status_.read()));
        if (link.heard && link.since_message > times.grace()) send_heartbeat(link);
      }
    }
    if (leaving_) return;
    link.silence += seconds;
    link.since_message += seconds;
    if (link.silence < (link.heard ? times.silence_limit() : times.startup_timeout_s)) return;
    link.finished = true;
    const std::string silence = format_duration(link.silence);
    fail(link.heard
             ? job_failure(fmt::format("{} has died or frozen: nothing was heard from it for {}", link.name, silence),
                           status_.read())
             : ClusterError("{} did not answer within {}\n  {}, or raise cluster.startup_timeout_s", link.name, silence,
                            link.hangs_up ? "something there closes each connection at once; if it is a forwarder, "
                                            "start the server behind it"
                                          : "start `rectool serve-ps` there, check the firewall"));
  }

  void send_heartbeat(Link& link) {
    if (!link.heartbeats) link.heartbeats.emplace(make_dealer()).connect("tcp://" + link.address.str());
    send_message(*link.heartbeats,
                 {.type = MessageType::kHeartbeat,
                  .worker = static_cast<uint32_t>(options.rank),
                  .incarnation = link.incarnation},
                 {});
  }

  void transmit(Link& link, MessageType type, uint64_t sequence, const Payload& payload) {
    traffic_.sent += sizeof(Header) + payload.bytes().size();
    send_message(link.socket,
                 {.type = type,
                  .worker = static_cast<uint32_t>(options.rank),
                  .incarnation = link.incarnation,
                  .sequence = sequence,
                  .settled = link.settled()},
                 payload);
  }

  const WorkerStatus& status_;
  Log& log_;
  zmq::context_t context_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Link> links_;
  std::optional<Error> failure_;
  bool leaving_ = false;
  Traffic traffic_;
  SocketThread thread_;
};

Client::Client(ClientOptions options, Log& log) : links_(std::make_unique<Links>(std::move(options), status(), log)) {}

Client::~Client() = default;

Client::Ticket Client::send_hello(size_t server) {
  Handshake handshake = links_->options.handshake;
  handshake.settings["this server's place in --servers"] = fmt::format("{} of {}", server + 1, servers());
  return send(server, MessageType::kHello, encode(handshake));
}

bool Client::try_connect(double seconds) {
  if (!first_hello_) first_hello_ = send_hello(0);
  return links_->answered_within(*first_hello_, seconds);
}

// Server 0 comes first, so that it alone decides between two workers of one rank.
void Client::join() {
  try_connect(0);
  await(*first_hello_);
  std::vector<Ticket> tickets;
  for (size_t server = 1; server < servers(); ++server) tickets.push_back(send_hello(server));
  for (const Ticket ticket : tickets) await(ticket);
  barrier();
}

void Client::leave() {
  barrier();
  links_->start_leaving();
  std::vector<Ticket> tickets;
  for (size_t server = 0; server < servers(); ++server) tickets.push_back(send(server, MessageType::kGoodbye, {}));
  // The work is done. A reply that is lost, after which its server has exited, must not undo that.
  const Stopwatch watch;
  for (const Ticket ticket : tickets)
    links_->answered_within(ticket, links_->options.handshake.silence_limit() - watch.seconds());
}

void Client::abort(const Error& cause) { links_->abort(cause); }
size_t Client::servers() const { return links_->options.servers.size(); }
Client::Ticket Client::send(size_t server, MessageType type, Payload payload) {
  return links_->send(server, type, std::move(payload));
}
Payload Client::await(Ticket ticket) { return links_->await(ticket); }
size_t Client::rank() const { return links_->options.rank; }
size_t Client::size() const { return links_->options.handshake.workers; }
Traffic Client::traffic() const { return links_->traffic(); }

void Client::post(std::string part, To receivers) {
  posts_.push_back(
      send(0, MessageType::kGather, ByteWriter().put(static_cast<uint64_t>(receivers)).put_array(part).take()));
}

Collective::Parts Client::collect() {
  const Payload reply = await(posts_.front());
  posts_.pop_front();
  ByteReader reader = reply.reader();
  Parts parts(reader.get_up_to(size()));
  for (std::string& part : parts) part = reader.get_text();
  return parts;
}

}  // namespace rectool
