#include "cli/launch/server_process.h"

#include "core/base/machine.h"
#include "core/model/host_backend.h"
#include "core/train/train_config.h"
#include "net/params/server.h"
#include "net/transport/secret.h"

namespace rectool {

void run_server(const ServerOptions& options, Log& log) {
  if (options.threads == 0U || options.threads > kMaxThreads)
    throw ConfigError("--threads: expected 1 to {}", kMaxThreads);
  ThreadPool pool(options.threads.value_or(usable_cores()));
  const std::unique_ptr<Backend> backend = make_backend(pool);
  const Address address = Address::parse(options.listen, "--listen");
  address.await_name(options.startup_timeout_s, log);
  Listener listener({address, find_key(options.access), options.access.insecure, options.startup_timeout_s}, log);
  log.info("listening on {}", listener.address().str());
  if (options.prints_address) File::standard_output().write(listener.address().str() + "\n");

  // A scheduler signals a whole job at once, and the workers need their servers to save. So once there is a job, the
  // first signal leaves it to them to end it.
  listener.wait_for_job();
  catch_stop_signals();
  serve(listener, std::vector<Path>(options.checkpoint_roots.begin(), options.checkpoint_roots.end()), *backend, pool);
  log.info("the job has ended");
}

Names server_arguments(const ServerOptions& options) {
  Names arguments{"serve-ps", "--listen", options.listen, "--startup-timeout",
                  fmt::format("{}", options.startup_timeout_s)};
  if (options.threads) arguments.insert(arguments.end(), {"--threads", std::to_string(*options.threads)});
  if (options.access.key_file) arguments.insert(arguments.end(), {"--key-file", *options.access.key_file});
  if (options.access.insecure) arguments.emplace_back("--insecure");
  for (const std::string& root : options.checkpoint_roots)
    arguments.insert(arguments.end(), {"--checkpoint-root", root});
  return arguments;
}

std::optional<JobKey> find_key(const AccessOptions& access) {
  if (access.key_file) return JobKey(read_key_file(*access.key_file));
  if (const std::optional<std::string> text = environment("RECTOOL_KEY"))
    return JobKey(parse_secret(*text, "RECTOOL_KEY"));
  return std::nullopt;
}

}  // namespace rectool
