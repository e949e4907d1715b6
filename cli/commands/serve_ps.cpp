#include "cli/commands/commands.h"
#include "cli/launch/server_process.h"

namespace rectool {

Subcommand add_serve_ps(CLI::App& root) {
  auto flags = std::make_shared<ServerOptions>();
  CLI::App& app = add_subcommand(root, "serve-ps", "Run one parameter server, until its job ends",
                                 "  rectool serve-ps --listen 0.0.0.0:7000 --key-file job.key");
  add_text(app, "--listen", flags->listen, "HOST:PORT", "Port 0 takes a free one; the address is printed")->required();
  add_access(app, flags->access);
  add_text(app, "--checkpoint-root", flags->checkpoint_roots, "DIR...",
           "Runs, or directories of runs, where it may write and load its parts of checkpoints");
  add_count(app, "--threads", flags->threads, "By default the cores that the process may use");
  add_text(app, "--startup-timeout", flags->startup_timeout_s, "SECONDS", "How long to wait for the first worker")
      ->check(CLI::PositiveNumber.description(""))
      ->capture_default_str();
  return {&app, [flags](Log& log, Report&) { run_server(*flags, log); }};
}

}  // namespace rectool
