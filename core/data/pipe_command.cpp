#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/data/byte_source.h"

namespace rectool {
namespace {

constexpr uint64_t kComplaintBytes = 2000;

class CommandOutput final : public ByteSource {
 public:
  CommandOutput(const Path& path, const PipeCommand& command) : input_(File::open(path)), line_(command.line) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) throw IoError("too many open files\n  raise the limit with `ulimit -n`");
    output_ = ends[0];
    const int error = spawn(command.directory, ends[1]);
    close(ends[1]);
    if (error == 0) return;
    close(output_);
    throw ConfigError("cannot start data.pipe_command in {}: {}", shown(command.directory),
                      std::generic_category().message(error));
  }

  // Inference reads only a file's start.
  ~CommandOutput() override {
    close(output_);
    if (pid_ == 0) return;
    kill(-pid_, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(pid_, nullptr, 0));
  }

  size_t read(std::span<char> out) override {
    size_t filled = 0;
    while (filled < out.size() && pid_ != 0) {
      const ssize_t count = TEMP_FAILURE_RETRY(::read(output_, out.data() + filled, out.size() - filled));
      if (count < 0) throw IoError("cannot read from data.pipe_command: {}", std::generic_category().message(errno));
      if (count == 0) require_success();
      has_output_ = true;
      filled += count;
    }
    return filled;
  }

  // The command shares the file's offset.
  uint64_t file_offset() const override { return lseek(input_.descriptor(), 0, SEEK_CUR); }

 private:
  // In a process group of its own: Ctrl-C must leave it running until the run has saved.
  int spawn(const Path& directory, int output) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input_.descriptor(), STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, errors_.descriptor(), STDERR_FILENO);
    posix_spawn_file_actions_addchdir_np(&actions, directory.c_str());
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    const std::array<const char*, 4> arguments{"sh", "-c", line_.c_str(), nullptr};
    const int error =
        posix_spawn(&pid_, "/bin/sh", &actions, &attributes, const_cast<char**>(arguments.data()), environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error;
  }

  void require_success() {
    int status = 0;
    const pid_t pid = std::exchange(pid_, 0);
    TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    // A pipeline has the status of its last command, so one that only complained has failed too.
    if (status == 0 && (has_output_ || errors_.size() == 0)) return;
    std::string said;
    for_each_piece(errors_.read_end(kComplaintBytes), "\n", [&](std::string_view line) {
      if (!line.empty()) said += "\n  | " + printable(line);
    });
    if (status == 0)
      throw DataError("{}: data.pipe_command {} wrote no data{}", shown(input_.path()), quote(line_), said);
    throw DataError("{}: data.pipe_command {} {} {}{}", shown(input_.path()), quote(line_),
                    WIFSIGNALED(status) ? "was killed by signal" : "failed with exit code",
                    WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status), said);
  }

  File input_;
  File errors_ = File::temporary();
  std::string line_;
  int output_ = -1;
  pid_t pid_ = 0;
  bool has_output_ = false;
};

}  // namespace

std::unique_ptr<ByteSource> open_piped(const Path& path, const PipeCommand& command) {
  return std::make_unique<CommandOutput>(path, command);
}

}  // namespace rectool
