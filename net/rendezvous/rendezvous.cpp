#include "net/rendezvous/rendezvous.h"

#include <fstream>

#include "core/base/atomic_file.h"
#include "core/base/stopwatch.h"
#include "core/base/text.h"
#include "net/transport/secret.h"

namespace rectool {
namespace {

constexpr std::chrono::milliseconds kRetry{50};
constexpr double kConnectSeconds = 0.2;
constexpr unsigned kOwnerOnly = 0600;

struct Contact {
  Address address;
  std::optional<JobKey> key;
};

// Two lines: the address, and the key if rank 0 made it.
std::string read_contact_file(const Path& file) {
  std::string text;
  std::getline(std::ifstream(file), text, '\0');
  return text;
}

Contact parse_contact(const std::string& text, const RendezvousOptions& options) {
  const size_t end = text.find('\n');
  const std::string secret = text.substr(end + 1);
  return {Address::parse(text.substr(0, end), shown(options.file)),
          secret.empty() ? options.key : JobKey(parse_secret(secret, shown(options.file)))};
}

ClientOptions client_options(const Contact& contact, const RendezvousOptions& options) {
  return {{contact.address}, options.rank, options.handshake, contact.key};
}

// A job stays on loopback if its ranks meet there, and otherwise listens on every interface.
ListenOptions listen_options(const Contact& contact, uint16_t port, const RendezvousOptions& options) {
  ListenOptions listen{contact.address, contact.key, options.insecure, options.handshake.startup_timeout_s};
  const bool is_loopback = options.address ? listen.address_to_bind().is_loopback() : options.one_host;
  listen.address = {is_loopback ? contact.address.resolved().host : "0.0.0.0", port};
  return listen;
}

Rendezvous exchange_addresses(Client& client, const Contact& contact, const RendezvousOptions& options) {
  client.join();
  Rendezvous found{.key = contact.key};
  found.own = std::make_unique<HostedServer>(listen_options(contact, 0, options), options.checkpoint_roots);
  // Rank 0 is known to be reachable by the name in its contact, and the others by their address towards it. A rank
  // on rank 0's host may find that to be loopback, and takes the name too.
  std::string host = own_host_towards(contact.address);
  if (options.rank == 0 || Address{host}.is_loopback()) host = contact.address.host;
  for (const std::string& text : client.gather(Address{host, found.own->address().port}.str())) {
    found.servers.push_back(Address::parse(text, "a rank's address"));
  }
  client.leave();
  return found;
}

Rendezvous host_rendezvous(const RendezvousOptions& options, Log& log) {
  Contact contact{options.address.value_or(Address{options.one_host ? "127.0.0.1" : host_name()}), options.key};
  if (!options.address && !options.key) contact.key = JobKey::generate();
  if (options.address) options.address->await_name(options.handshake.startup_timeout_s, log);
  HostedServer server(listen_options(contact, contact.address.port, options));
  contact.address.port = server.address().port;
  if (!options.address) {
    std::filesystem::create_directories(options.file.parent_path());
    AtomicFile file(options.file, kOwnerOnly);
    file.write(contact.address.str() + "\n" + (options.key ? "" : contact.key->secret()));
    file.commit();
  }
  Client client(client_options(contact, options), log);
  Rendezvous found = exchange_addresses(client, contact, options);
  server.wait();
  return found;
}

// The file may be one that an earlier attempt left, so it is read again until somebody answers.
Rendezvous accept(const RendezvousOptions& options, Log& log) {
  for (const Stopwatch watch; watch.seconds() < options.handshake.startup_timeout_s;
       std::this_thread::sleep_for(kRetry)) {
    const std::string text = read_contact_file(options.file);
    if (text.find('\n') == std::string::npos) continue;
    const Contact contact = parse_contact(text, options);
    Client client(client_options(contact, options), log);
    while (read_contact_file(options.file) == text && watch.seconds() < options.handshake.startup_timeout_s) {
      if (client.try_connect(kConnectSeconds)) return exchange_addresses(client, contact, options);
      std::this_thread::sleep_for(kRetry);
    }
  }
  throw ClusterError(
      "rank 0 was not found through {} within {}\n  all ranks must see that directory and reach rank 0's host; or name "
      "its "
      "address with --rendezvous",
      shown(options.file), format_duration(options.handshake.startup_timeout_s));
}

}  // namespace

Rendezvous meet(const RendezvousOptions& options, Log& log) {
  if (options.rank == 0) return host_rendezvous(options, log);
  if (!options.address) return accept(options, log);
  const Contact contact{*options.address, options.key};
  Client client(client_options(contact, options), log);
  return exchange_addresses(client, contact, options);
}

}  // namespace rectool
