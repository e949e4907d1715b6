#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <iterator>
#include <sstream>

#include "core/base/error.h"
#include "core/base/subprocess.h"
#include "core/base/text.h"
#include "core/data/files/byte_source.h"

namespace rectool {
namespace {

constexpr uint64_t kStderrTailBytes = 2000;

// A pipeline has the status of its last stage alone, so the shell writes those of all stages here as it exits. Only
// bash has them. Under the name sh, and with xpg_echo, it reads a line as Debian's /bin/sh does.
constexpr int kStatusDescriptor = 59;
constexpr std::string_view kReportStages = R"(trap 'echo "${PIPESTATUS[@]}" >&59' EXIT; )";
// Slurm signals every process of a task. rectool must get its rows until it has saved, and then ends the command
// itself.
constexpr std::string_view kIgnoreStopSignals = "trap '' USR1 TERM; ";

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
  CommandOutput(DataFile data, const PipeCommand& command, std::stop_token stop, std::pair<File, File> pipe)
      : data_(std::move(data)),
        input_(data_.open()),
        line_(command.line),
        stop_(std::move(stop)),
        output_(std::move(pipe.first)),
        shell_({.program = "/bin/bash",
                .arguments = {"sh", "-O", "xpg_echo", "-c",
                              fmt::format("{}{}{}", kIgnoreStopSignals, kReportStages, line_)},
                .descriptors = {{STDIN_FILENO, input_.descriptor()},
                                {STDOUT_FILENO, pipe.second.descriptor()},
                                {STDERR_FILENO, errors_.descriptor()},
                                {kStatusDescriptor, statuses_.descriptor()}},
                .directory = command.directory}) {}

  size_t read(std::span<char> out) override {
    size_t filled = 0;
    while (filled < out.size() && !ended_) {
      const size_t count =
          read_when_ready(output_.descriptor(), out.subspan(filled), stop_, "the output of data.pipe_command");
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
  void require_success() {
    ended_ = true;
    const int status = *shell_.wait();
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
  File output_;
  Subprocess shell_;
  bool has_output_ = false;
  bool ended_ = false;
  // A signal may end rectool while the command runs.
  Cleanup end_command_{[this] { shell_.kill(); }};
};

}  // namespace

std::unique_ptr<ByteSource> open_piped(const DataFile& file, const PipeCommand& command, const std::stop_token& stop) {
  try {
    return std::make_unique<CommandOutput>(file, command, stop, File::pipe());
  } catch (const std::system_error& error) {
    throw ConfigError("cannot start bash for data.pipe_command in {}: {}", shown(command.directory),
                      error.code().message());
  }
}

}  // namespace rectool
