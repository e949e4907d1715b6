#include "cli/launch/local_processes.h"

#include <fcntl.h>
#include <poll.h>

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "core/base/stopwatch.h"
#include "core/base/subprocess.h"

namespace rectool {
namespace {

constexpr std::chrono::milliseconds kPoll{5};
constexpr int kServerStartMs = 60'000;
// A process that fails tells the job why before it exits. Its own words should arrive first.
constexpr std::chrono::milliseconds kWatchInterval{100};
constexpr int kPollsBeforeReporting = 10;

}  // namespace

LocalProcesses::LocalProcesses(Path log_directory) : log_directory_(std::move(log_directory)) {
  std::filesystem::create_directories(log_directory_);
}

Path LocalProcesses::log_of(std::string_view role, size_t index) const {
  return log_directory_ / fmt::format("{}-{}.log", role, index);
}

void LocalProcesses::start(std::string_view role, size_t index, const Names& arguments, const File* output) {
  const File log = File::append_to(log_of(role, index));
  Subprocess::Options options = Subprocess::for_self(arguments, output != nullptr ? *output : log, log);
  options.has_own_group = false;
  try {
    children_.push_back({fmt::format("{} {}", role, index), log.path(), std::make_unique<Subprocess>(options)});
  } catch (const std::system_error& error) {
    throw ClusterError("cannot start {} {}: {}", role, index, error.code().message());
  }
}

Address LocalProcesses::start_server(size_t index, const Names& arguments) {
  // Our copy of the writing end is closed at once, so that the server's death ends the wait for its address.
  const File output = [&] {
    std::pair<File, File> pipe = File::pipe();
    start("server", index, arguments, &pipe.second);
    return std::move(pipe.first);
  }();
  std::array<char, 64> line{};
  pollfd readable{output.descriptor(), POLLIN};
  const ssize_t length =
      poll(&readable, 1, kServerStartMs) > 0 ? read(output.descriptor(), line.data(), line.size()) : 0;
  if (length <= 0) {
    constexpr uint64_t kLogTailBytes = 400;
    std::string said = File::open(children_.back().log).read_end(kLogTailBytes);
    said.erase(said.find_last_not_of('\n') + 1);
    throw ClusterError("server {} did not start; {} ends with\n  {}", index, shown(children_.back().log), said);
  }
  return Address::parse({line.data(), static_cast<size_t>(length - 1)}, "a server's address");
}

void LocalProcesses::start_worker(size_t rank, const Names& arguments) { start("worker", rank, arguments, nullptr); }

bool LocalProcesses::reap() {
  for (Child& child : children_) child.status = child.process->wait(0);
  return std::ranges::all_of(children_, [](const Child& child) { return child.status.has_value(); });
}

void LocalProcesses::watch(std::function<void(const Error&)> on_death) {
  watching_ = true;
  watcher_ = std::thread([this, on_death = std::move(on_death)] {
    for (int looks = 0; watching_; std::this_thread::sleep_for(kWatchInterval)) {
      reap();
      const auto killed = [](const Child& child) { return child.status && WIFSIGNALED(*child.status); };
      const auto failed = [](const Child& child) { return child.status.value_or(0) != 0; };
      if (const auto child = std::ranges::find_if(children_, killed); child != children_.end()) {
        return on_death(ClusterError("{} was killed by signal {}; its log is {}", child->name, WTERMSIG(*child->status),
                                     shown(child->log)));
      }
      if (const auto child = std::ranges::find_if(children_, failed);
          child != children_.end() && ++looks > kPollsBeforeReporting) {
        return on_death(ClusterError("{} exited with code {}; its log is {}", child->name, WEXITSTATUS(*child->status),
                                     shown(child->log)));
      }
    }
  });
}

void LocalProcesses::stop_watching() {
  watching_ = false;
  if (watcher_.joinable()) watcher_.join();
}

void LocalProcesses::wait(double seconds) {
  stop_watching();
  for (const Stopwatch watch; !reap() && watch.seconds() < seconds;) std::this_thread::sleep_for(kPoll);
}

}  // namespace rectool
