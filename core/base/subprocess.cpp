#include "core/base/subprocess.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <csignal>
#include <thread>

#include "core/base/stopwatch.h"

namespace rectool {
namespace {

// It returns only if it fails. It runs in memory that it shares with the parent, so it must not allocate.
void execute(const Subprocess::Options& options, char* const* arguments, pid_t parent) {
  if (options.has_own_group) setpgid(0, 0);
  restore_signals();
  if (options.dies_with_thread) prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (const auto& [theirs, ours] : options.descriptors) dup2(ours, theirs);
  if (options.directory && chdir(options.directory->c_str()) != 0) return;
  if (getppid() == parent) execv(options.program.c_str(), arguments);
}

// fork would copy the page tables of a whole model, and posix_spawn cannot ask for a signal at the parent's death.
[[gnu::noinline]] pid_t spawn(const Subprocess::Options& options, char* const* arguments, volatile int& error) {
  const volatile pid_t parent = getpid();
  const pid_t pid = vfork();
  if (pid > 0) return pid;
  if (pid == 0) execute(options, arguments, parent);
  error = errno;
  if (pid == 0) _exit(127);
  return pid;
}

}  // namespace

Subprocess::Subprocess(const Options& options) : has_own_group_(options.has_own_group) {
  std::vector<char*> arguments;
  for (const std::string& argument : options.arguments) arguments.push_back(const_cast<char*>(argument.c_str()));
  arguments.push_back(nullptr);
  volatile int error = 0;
  pid_ = spawn(options, arguments.data(), error);
  if (error == 0) return;
  if (pid_ > 0) wait();
  throw std::system_error(error, std::generic_category());
}

Subprocess::Options Subprocess::for_self(const Names& arguments, const File& output, const File& errors) {
  Options options{.program = std::filesystem::read_symlink("/proc/self/exe"),
                  .arguments = arguments,
                  .descriptors = {{STDOUT_FILENO, output.descriptor()}, {STDERR_FILENO, errors.descriptor()}},
                  .dies_with_thread = true};
  options.arguments.insert(options.arguments.begin(), options.program);
  return options;
}

std::optional<int> Subprocess::poll() {
  const std::lock_guard lock(mutex_);
  int status = 0;
  // If SIGCHLD was ignored when rectool started, the kernel discards the status, and the call fails.
  if (!status_ && waitpid(pid_, &status, WNOHANG) != 0) status_ = status;
  return status_;
}

std::optional<int> Subprocess::wait(double seconds) {
  const Stopwatch watch;
  while (!poll() && watch.seconds() < seconds) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  return poll();
}

void Subprocess::kill() {
  constexpr double kSecondsToDie = 5;
  {
    const std::lock_guard lock(mutex_);
    if (!status_) ::kill(has_own_group_ ? -pid_ : pid_, SIGKILL);
  }
  wait(kSecondsToDie);
}

}  // namespace rectool
