#include "cli/job/runtime.h"
#include "cli/launch/cluster.h"
#include "core/base/machine.h"
#include "net/params/server.h"

namespace rectool {

void serve_command(const ServeFlags& flags, Log& log) {
  if (flags.threads == 0U || flags.threads > kMaxThreads) throw ConfigError("--threads: expected 1 to {}", kMaxThreads);
  ThreadPool pool(flags.threads.value_or(usable_cores()));
  const std::unique_ptr<Backend> backend = make_backend(pool);
  Listener listener({Address::parse(flags.listen, "--listen"), find_key(flags.access), flags.access.insecure,
                     flags.startup_timeout_s},
                    log);
  log.info("listening on {}", listener.address().str());
  if (flags.prints_address) File::standard_output().write(listener.address().str() + "\n");

  // A scheduler signals a whole job at once, and the workers need their servers to save. So once there is a job, the
  // first signal leaves it to them to end it.
  listener.wait_for_job();
  catch_stop_signals();
  serve(listener, *backend, pool);
  log.info("the job has ended");
}

}  // namespace rectool
