#include "net/transport/listener.h"

#include <condition_variable>

#include "core/base/machine.h"
#include "core/base/text.h"
#include "net/transport/sockets.h"

namespace rectool {
namespace {

constexpr size_t kRefusalsLogged = 20;

struct Answer {
  MessageType type;
  Payload payload;
};

// One worker.
struct Session {
  std::optional<uint64_t> incarnation;  // once it has joined
  std::string route;
  uint64_t received = 0;
  std::map<uint64_t, Answer> answers;  // kept until the worker has them
  std::vector<uint64_t> unsent;
  double silence = 0;
  WorkerStatus::Snapshot status;
  bool left = false;
};

// The first setting on which two workers disagree, if any.
std::optional<std::string> difference(const Handshake& ours, const Handshake& theirs) {
  const auto value = [](const Handshake& handshake, const std::string& key) {
    return handshake.settings.contains(key) ? quote(handshake.settings.at(key)) : "not set";
  };
  if (ours.workers != theirs.workers)
    return fmt::format("the number of workers is {}, and {} in the job", theirs.workers, ours.workers);
  for (const Handshake* handshake : {&theirs, &ours}) {
    for (const auto& [key, text] : handshake->settings) {
      if (ours.settings.contains(key) && theirs.settings.contains(key) &&
          ours.settings.at(key) == theirs.settings.at(key))
        continue;
      return fmt::format("{} is {}, and {} in the job", printable(key), value(theirs, key), value(ours, key));
    }
  }
  return std::nullopt;
}

}  // namespace

Address ListenOptions::address_to_bind() const {
  const bool is_own_name = address.is_loopback() && !address.names_loopback();
  return is_own_name && (key || insecure) ? Address{"0.0.0.0", address.port} : address.resolved();
}

class Listener::Sessions {
 public:
  Sessions(const ListenOptions& options, Log& log) : address(options.address_to_bind()), log_(log), key_(options.key) {
    job_.startup_timeout_s = options.startup_timeout_s;
    raise_descriptor_limit();
    if (!address.is_loopback() && !key_ && !options.insecure) {
      throw ConfigError(
          "{} can be reached from other machines\n  give a job key with --key-file or RECTOOL_KEY, or pass --insecure",
          options.address.str());
    }
    socket_.set(zmq::sockopt::maxmsgsize, static_cast<int64_t>(kMaxPayloadBytes + 64));  // with room for CURVE's own
    if (key_) {
      // CURVE alone would admit any client that has learnt the server's public key.
      authenticator_.bind("inproc://zeromq.zap.01");
      socket_.set(zmq::sockopt::curve_server, true);
      socket_.set(zmq::sockopt::curve_secretkey, zmq::buffer(key_->server().secret_key));
    }
    try {
      socket_.bind(fmt::format("tcp://{}:{}", address.host, address.port == 0 ? "*" : std::to_string(address.port)));
    } catch (const zmq::error_t& error) {
      throw ClusterError("cannot listen on {}: {}\n  {}", options.address.str(), error.what(),
                         error.num() == EADDRNOTAVAIL
                             ? "give one of this machine's addresses, or 0.0.0.0 for all"
                             : "stop what is using that port, or choose another; port 0 takes a free one");
    }
    address = Address::parse(socket_.get(zmq::sockopt::last_endpoint).substr(std::size("tcp:/")), "the bound address");
    thread_.start({&socket_, &authenticator_}, [this](double seconds) { turn(seconds); });
  }
  Sessions(const Sessions&) = delete;
  Sessions& operator=(const Sessions&) = delete;

  // Stays a moment after a failure, for a worker that has yet to hear of it.
  ~Sessions() {
    std::unique_lock lock(mutex_);
    if (failure_ && !sessions_.empty()) {
      changed_.wait_for(lock, std::chrono::duration<double>(job_.grace() / 2), [] { return false; });
    }
    lock.unlock();
    thread_.stop();
  }

  size_t workers() {
    const std::lock_guard lock(mutex_);
    return sessions_.size();
  }

  void wait_for_job() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return failure_ || !sessions_.empty(); });
  }

  std::optional<Request> next() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return failure_ || !requests_.empty() || all_left(); });
    if (failure_) throw Error(*failure_);
    if (requests_.empty()) return std::nullopt;
    Request request = std::move(requests_.front());
    requests_.pop_front();
    return request;
  }

  void answer(const Request& request, Answer answer) {
    const std::lock_guard lock(mutex_);
    queue_answer(sessions_[request.worker], request.sequence, std::move(answer));
    thread_.wake();
  }

  void set_awaited(std::vector<size_t> workers) {
    const std::lock_guard lock(mutex_);
    awaited_ = std::move(workers);
  }

  void fail_from_outside(const Error& cause) {
    const std::lock_guard lock(mutex_);
    fail(cause);
    thread_.wake();
  }

  Address address;

 private:
  bool all_left() const { return !sessions_.empty() && std::ranges::all_of(sessions_, &Session::left); }

  void fail(const Error& cause) {
    if (failure_ || all_left()) return;
    failure_ = cause;
    changed_.notify_all();
  }

  static void queue_answer(Session& session, uint64_t sequence, Answer answer) {
    session.answers.insert_or_assign(sequence, std::move(answer));
    session.unsent.push_back(sequence);
  }

  void turn(double seconds) {
    const std::lock_guard lock(mutex_);
    try {
      while (std::optional<Frames> query = receive_frames(authenticator_, false)) authenticate(*query);
      while (std::optional<Frames> frames = receive_frames(socket_, true)) take_or_refuse(*frames);
      check_timeouts(seconds);
      for (Session& session : sessions_) {
        flush(session);
        if (failure_ && !failure_sent_ && session.incarnation) send_failure(session.route);
      }
      failure_sent_ = failure_.has_value();
    } catch (const std::exception& error) {
      fail(ClusterError("the server on {} failed: {}", address.str(), error.what()));
    }
  }

  // ZeroMQ's authentication protocol (RFC 27): frame 1 is the query's id, and frame 6 the client's public key.
  void authenticate(const Frames& query) {
    const auto expected = key_->client().public_key;
    const bool known = query.parts.size() == 7 && query.parts[6] == zmq::message_t(expected.data(), expected.size());
    for (const std::string& frame : {std::string("1.0"), query.parts.at(1).to_string(),
                                     std::string(known ? "200" : "400"), std::string(), std::string()}) {
      authenticator_.send(zmq::buffer(frame), zmq::send_flags::sndmore);
    }
    authenticator_.send(zmq::message_t(), zmq::send_flags::none);
  }

  void take_or_refuse(Frames& frames) {
    Header header;
    try {
      header = frames.header();
      take(header, frames.route, frames.take_payload());
    } catch (const Error& error) {
      if (refusals_++ < kRefusalsLogged) log_.info("refused: {}", error.what());
      send_message(socket_, {.type = MessageType::kRefusal, .sequence = header.sequence}, encode(error), &frames.route);
    }
  }

  void take(const Header& header, const std::string& route, Payload payload) {
    if (failure_) return send_failure(route);
    const bool known = header.worker < sessions_.size() && sessions_[header.worker].incarnation == header.incarnation;
    if (header.type == MessageType::kHeartbeat) {
      if (known) sessions_[header.worker].silence = 0;
      return send_message(socket_, {.type = MessageType::kHeartbeat}, {}, &route);
    }
    if (!known && header.type == MessageType::kPing)
      return pong(Session{.route = route}, header);  // its hello was lost
    if (!known && header.type == MessageType::kAbort)
      return send_message(socket_, {.type = MessageType::kFailure}, payload, &route);
    if (!known) admit(header, payload);

    Session& session = sessions_[header.worker];
    session.route = route;
    session.silence = 0;
    session.answers.erase(session.answers.begin(), session.answers.upper_bound(header.settled));
    if (header.type == MessageType::kPing) {
      session.status = decode_status(payload);
      flush(session);
      pong(session, header);
    } else if (header.type == MessageType::kAbort) {
      fail(decode_error(payload));
    } else if (header.sequence <= session.received) {
      session.unsent.push_back(header.sequence);  // a repeat gets the same answer, and does nothing
    } else if (header.sequence == session.received + 1) {
      accept(session, {header.worker, ++session.received, header.type, std::move(payload)});
    }  // One that comes after a gap is dropped, and the worker goes back.
  }

  void admit(const Header& header, const Payload& payload) {
    if (header.type != MessageType::kHello || header.sequence != 1) {
      throw ClusterError("worker {} has not joined this server\n  if the server was restarted, restart the whole job",
                         header.worker);
    }
    const Handshake handshake = decode_handshake(payload);
    if (header.worker >= handshake.workers)
      throw ClusterError("there is no rank {} among {} workers", header.worker, handshake.workers);
    if (sessions_.empty()) {
      require_descriptors(2 * handshake.workers, count_of(handshake.workers, "worker"));
      job_ = handshake;
      startup_ = 0;
      sessions_.resize(job_.workers);
    }
    if (const std::optional<std::string> found = difference(job_, handshake)) {
      throw ClusterError("worker {} is refused: {}\n  give every worker the same config and data", header.worker,
                         *found);
    }
    if (sessions_[header.worker].incarnation) {
      throw ClusterError("rank {} is taken by another worker\n  give each worker its own --rank, from 0 to {}",
                         header.worker, job_.workers - 1);
    }
    sessions_[header.worker].incarnation = header.incarnation;
    log_.info("worker {} of {} has joined", header.worker, job_.workers);
  }

  void accept(Session& session, Request request) {
    if (request.type == MessageType::kHello || request.type == MessageType::kGoodbye) {
      session.left = request.type == MessageType::kGoodbye;
      queue_answer(session, request.sequence, {MessageType::kReply, {}});
    } else {
      requests_.push_back(std::move(request));
    }
    changed_.notify_all();
  }

  void flush(Session& session) {
    for (const uint64_t sequence : std::exchange(session.unsent, {})) {
      const auto found = session.answers.find(sequence);
      if (found == session.answers.end()) continue;
      send_message(socket_, {.type = found->second.type, .sequence = sequence}, found->second.payload, &session.route);
    }
  }

  void pong(const Session& session, const Header& ping) {
    Names awaited;
    for (const size_t worker : awaited_) {
      const Session& other = sessions_[worker];
      awaited.push_back(
          fmt::format("worker {} ({})", worker, other.incarnation ? activity_of(other.status.stage) : "not started"));
    }
    std::vector<uint64_t> answered;
    for (const auto& entry : session.answers) answered.push_back(entry.first);
    send_message(socket_, {.type = MessageType::kPong, .sequence = ping.sequence, .settled = session.received},
                 ByteWriter().put_array(list_names(awaited, 4)).put_array(answered).take(), &session.route);
  }

  void send_failure(const std::string& route) {
    send_message(socket_, {.type = MessageType::kFailure}, encode(*failure_), &route);
  }

  void check_timeouts(double seconds) {
    Names missing;
    for (size_t worker = 0; worker < sessions_.size(); ++worker) {
      Session& session = sessions_[worker];
      if (session.incarnation) session.silence += seconds;
      if (!session.incarnation) {
        missing.push_back(std::to_string(worker));
      } else if (!session.left && session.silence >= job_.silence_limit()) {
        const Session& furthest =
            *std::ranges::max_element(sessions_, {}, [](const Session& s) { return s.status.step; });
        fail(job_failure(fmt::format("worker {} has died or frozen while {}: nothing was heard from it for {}", worker,
                                     activity_of(session.status.stage), format_duration(session.silence)),
                         furthest.status));
      }
    }
    startup_ += seconds;
    if (startup_ < job_.startup_timeout_s) return;
    if (sessions_.empty()) {
      fail(ClusterError("no worker came to {} within {}\n  start them with --servers, or raise --startup-timeout",
                        address.str(), format_duration(startup_)));
    } else if (!missing.empty()) {
      fail(ClusterError(
          "the workers of these ranks did not join within {}: {}\n  start them, or raise cluster.startup_timeout_s",
          format_duration(startup_), list_names(missing)));
    }
  }

  Log& log_;
  std::optional<JobKey> key_;
  zmq::context_t context_;
  zmq::socket_t authenticator_ = make_socket(context_, zmq::socket_type::rep);
  zmq::socket_t socket_ = make_socket(context_, zmq::socket_type::router);

  std::mutex mutex_;
  std::condition_variable changed_;
  Handshake job_;  // as its first worker described it
  std::vector<Session> sessions_;
  std::deque<Request> requests_;
  std::vector<size_t> awaited_;
  std::optional<Error> failure_;
  bool failure_sent_ = false;
  double startup_ = 0;
  size_t refusals_ = 0;
  SocketThread thread_;
};

Listener::Listener(const ListenOptions& options, Log& log) : sessions_(std::make_unique<Sessions>(options, log)) {}
Listener::~Listener() = default;

const Address& Listener::address() const { return sessions_->address; }
size_t Listener::workers() const { return sessions_->workers(); }
void Listener::wait_for_job() { sessions_->wait_for_job(); }
std::optional<Request> Listener::next() { return sessions_->next(); }
void Listener::reply(const Request& request, Payload payload) {
  sessions_->answer(request, {MessageType::kReply, std::move(payload)});
}
void Listener::refuse(const Request& request, const Error& error) {
  sessions_->answer(request, {MessageType::kRefusal, encode(error)});
}
void Listener::set_awaited(std::vector<size_t> workers) { sessions_->set_awaited(std::move(workers)); }
void Listener::fail(const Error& cause) { sessions_->fail_from_outside(cause); }

}  // namespace rectool
