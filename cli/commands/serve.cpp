#include "cli/commands/commands.h"
#include "cli/config_flags.h"
#include "cli/serve/routes.h"
#include "core/base/machine.h"
#include "core/base/signals.h"
#include "net/transport/secret.h"

namespace rectool {
namespace {

struct ServeFlags : RunFlags {
  std::string listen = "127.0.0.1:8080";
  std::optional<std::string> key_file;
  bool insecure = false;
  std::optional<size_t> threads;
  HttpOptions http;
};

std::string read_bearer_key(const Path& file) {
  std::string key = read_key_file(file);
  if (!std::ranges::all_of(key, [](char c) { return c > ' ' && c <= '~'; }))
    throw ConfigError("--key-file: a bearer key must be ASCII without spaces\n  make one with `openssl rand -hex 32`");
  return key;
}

HttpOptions http_options(const ServeFlags& flags) {
  HttpOptions options = flags.http;
  options.address = Address::parse(flags.listen, "--listen");
  options.workers = flags.threads.value_or(usable_cores());
  options.path_without_key = "/health";
  if (flags.key_file) options.key = read_bearer_key(*flags.key_file);
  options.requires_loopback_host = !options.key && !flags.insecure;
  if (options.requires_loopback_host && !options.address.is_loopback()) {
    throw ConfigError(
        "--listen: other machines can reach {}\n  give the server a key with --key-file, or let anyone in with "
        "--insecure",
        printable(options.address.str()));
  }
  return options;
}

void serve_command(const ServeFlags& flags, Log& log) {
  const HttpOptions options = http_options(flags);
  raise_descriptor_limit();
  const RunWatcher watcher({flags.run, flags.checkpoint, read_given_config(flags.config, ConfigUse::kScore, log)}, log);
  Routes routes(watcher);
  HttpServer server(options, routes);
  catch_stop_signals();
  log.info("serving on http://{} with {}", server.address().str(), count_of(options.workers, "thread"));
  File::standard_output().write(server.address().str() + "\n");
  server.run([] { return stop_signal() != 0; });
  log.info("stopped, with all requests answered");
}

}  // namespace

Subcommand add_serve(CLI::App& root) {
  constexpr size_t kMax = 100'000;
  auto flags = std::make_shared<ServeFlags>();
  CLI::App& app = add_subcommand(root, "serve", "Answer requests for scores or lists over HTTP",
                                 "  rectool serve --run runs/first\n"
                                 "  rectool serve --run runs/current --listen 0.0.0.0:8080 --key-file serve.key");
  add_run(app, *flags);
  add_text(app, "--listen", flags->listen, "HOST:PORT", "Port 0 takes a free one; the address is printed")
      ->capture_default_str();
  CLI::Option* key =
      add_text(app, "--key-file", flags->key_file, "FILE", "Requests must bring this key as a bearer token");
  app.add_flag("--insecure", flags->insecure, "Let anyone in who can reach the address")->excludes(key);
  const auto add_limit = [&](const char* name, auto& value, size_t most, const char* help) {
    return add_count(app, name, value, help)->check(CLI::Range(size_t{1}, most).description(""));
  };
  add_limit("--threads", flags->threads, 1024, "Requests that are worked on at once; by default the usable cores");
  add_limit("--max-connections", flags->http.max_connections, kMax, "More are refused")->capture_default_str();
  add_limit("--max-waiting", flags->http.max_waiting, kMax, "Requests that may wait for a thread")
      ->capture_default_str();
  add_text(app, "--timeout", flags->http.timeout_s, "SECONDS", "For an idle connection, and for sending a request")
      ->check(CLI::Range(0.01, 86'400.0).description(""))
      ->capture_default_str();
  return {&app, [flags](Log& log, Report&) { serve_command(*flags, log); }};
}

}  // namespace rectool
