#include "cli/launch/child_process.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/base/stopwatch.h"

namespace rectool {
namespace {

constexpr uint64_t kMaxOutputKept = 1 << 20;
constexpr double kSecondsToDie = 1;

std::optional<int> wait_for(pid_t pid, double seconds) {
  int status = 0;
  for (const Stopwatch watch; waitpid(pid, &status, WNOHANG) != pid;
       std::this_thread::sleep_for(std::chrono::milliseconds(2))) {
    if (watch.seconds() > seconds) return std::nullopt;
  }
  return status;
}

}  // namespace

pid_t start_self(const Names& arguments, int output, int errors) {
  const std::string program = std::filesystem::read_symlink("/proc/self/exe");
  std::vector<char*> argv{const_cast<char*>(program.c_str())};
  for (const std::string& argument : arguments) argv.push_back(const_cast<char*>(argument.c_str()));
  argv.push_back(nullptr);

  const pid_t parent = getpid();
  const pid_t pid = fork();
  if (pid != 0) return pid;
  setpgid(0, 0);
  restore_signals();
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  dup2(output, STDOUT_FILENO);
  dup2(errors, STDERR_FILENO);
  if (getppid() == parent) execv(argv[0], argv.data());
  _exit(1);
}

ChildOutcome run_self(const Names& arguments, double seconds) {
  const File output = File::in_memory();
  const File errors = File::in_memory();
  const pid_t pid = start_self(arguments, output.descriptor(), errors.descriptor());
  if (pid < 0) throw IoError("cannot start a process: {}", std::generic_category().message(errno));
  const std::optional<int> status = wait_for(pid, seconds);
  if (!status) {
    kill(pid, SIGKILL);
    wait_for(pid, kSecondsToDie);
  }
  return {output.read_end(kMaxOutputKept), errors.read_end(kMaxOutputKept), status};
}

}  // namespace rectool
