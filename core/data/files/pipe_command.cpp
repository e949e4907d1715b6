#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <iterator>
#include <sstream>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/data/files/byte_source.h"

namespace rectool {
namespace {

constexpr uint64_t kStderrTailBytes = 2000;

// A pipeline has the status of its last stage alone, so the shell writes those of all stages here as it exits. Only
// bash has them. Under the name sh, and with xpg_echo, it reads a line as Debian's /bin/sh does.
constexpr int kStatusDescriptor = 59;
constexpr std::string_view kReportStages = R"(trap 'echo "${PIPESTATUS[@]}" >&59' EXIT; )";

// The first stage that failed: its exit code, or 0. A stage fails rightly when `head` closes the pipe on it. Most die
// of SIGPIPE then, and Python says "Broken pipe".
int first_failure(std::vector<int> stages, std::string_view line, std::string_view complaint) {
  const size_t head = line.rfind("head");
  if (head != std::string_view::npos && lower_case(complaint).find("broken pipe") != std::string::npos) {
    const auto from_head = std::min(1 + std::ranges::count(line.substr(head), '|'), std::ssize(stages));
    stages.erase(stages.begin(), stages.end() - from_head);
  }
  const auto failed = std::ranges::find_if(stages, [](int code) { return code != 0 && code != 128 + SIGPIPE; });
  return failed == stages.end() ? 0 : *failed;
}

class CommandOutput final : public ByteSource {
 public:
  CommandOutput(DataFile data, const PipeCommand& command, std::stop_token stop)
      : data_(std::move(data)), input_(data_.open()), line_(command.line), stop_(std::move(stop)) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) throw IoError("too many open files\n  raise the limit with `ulimit -n`");
    output_ = ends[0];
    const int error = spawn(command.directory, ends[1]);
    close(ends[1]);
    if (error == 0) return;
    close(output_);
    throw ConfigError("cannot start bash for data.pipe_command in {}: {}", shown(command.directory),
                      std::generic_category().message(error));
  }

  ~CommandOutput() override { close(output_); }

  size_t read(std::span<char> out) override {
    size_t filled = 0;
    while (filled < out.size() && pid_ != 0) {
      const size_t count = read_when_ready(output_, out.subspan(filled), stop_, "the output of data.pipe_command");
      if (count == 0) require_success();
      has_output_ = true;
      filled += count;
    }
    data_.require_unchanged(input_);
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
    posix_spawn_file_actions_adddup2(&actions, statuses_.descriptor(), kStatusDescriptor);
    posix_spawn_file_actions_addchdir_np(&actions, directory.c_str());
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGXFSZ);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    const std::string script = std::string(kReportStages) + line_;
    const std::array<const char*, 6> arguments{"sh", "-O", "xpg_echo", "-c", script.c_str(), nullptr};
    pid_t pid = 0;
    const int error =
        posix_spawn(&pid, "/bin/bash", &actions, &attributes, const_cast<char**>(arguments.data()), environ);
    pid_ = error == 0 ? pid : 0;
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error;
  }

  int reap() {
    int status = SIGKILL;  // If another thread has reaped it, that one has killed it.
    if (const pid_t pid = pid_.exchange(0); pid != 0) TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    return status;
  }

  void require_success() {
    const int status = reap();
    data_.require_unchanged(input_);
    const std::string complaint = errors_.read_end(kStderrTailBytes);
    const auto fail = [&](const std::string& what) {
      std::string said;
      for_each_piece(complaint, "\n", [&](std::string_view line) {
        if (!line.empty()) said += "\n  | " + printable(line);
      });
      throw DataError("{}: data.pipe_command {} {}{}", shown(data_), quote(line_), what, said);
    };
    if (WIFSIGNALED(status)) fail(fmt::format("was killed by signal {}", WTERMSIG(status)));
    if (status != 0) fail(fmt::format("failed with exit code {}", WEXITSTATUS(status)));
    std::istringstream reported(statuses_.read_end(kStderrTailBytes));
    const std::vector<int> stages(std::istream_iterator<int>(reported), {});
    if (const int code = first_failure(stages, line_, complaint); code != 0 && stages.size() > 1)
      fail(fmt::format("has a stage that failed with exit code {}", code));
    if (!has_output_ && !complaint.empty()) fail("wrote no data");
  }

  DataFile data_;
  File input_;
  File errors_ = File::temporary();
  File statuses_ = File::in_memory();
  std::string line_;
  std::stop_token stop_;
  int output_ = -1;
  std::atomic<pid_t> pid_ = 0;
  bool has_output_ = false;
  // Inference reads only a file's start, and a signal may end rectool in the middle.
  Cleanup end_command_{[this] {
    if (const pid_t pid = pid_; pid != 0) kill(-pid, SIGKILL);
    reap();
  }};
};

}  // namespace

std::unique_ptr<ByteSource> open_piped(const DataFile& file, const PipeCommand& command, const std::stop_token& stop) {
  return std::make_unique<CommandOutput>(file, command, stop);
}

}  // namespace rectool
