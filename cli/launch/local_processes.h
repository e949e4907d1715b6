#pragma once

#include <sys/types.h>

#include <atomic>
#include <functional>
#include <thread>

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/base/subprocess.h"
#include "core/base/text.h"
#include "net/transport/address.h"

namespace rectool {

// The other processes of a cluster on this machine, each with a log file. None outlives this object or this process.
// They get the terminal's signals together with it, as they would get a scheduler's.
class LocalProcesses {
 public:
  explicit LocalProcesses(Path log_directory);
  LocalProcesses(const LocalProcesses&) = delete;
  LocalProcesses& operator=(const LocalProcesses&) = delete;
  ~LocalProcesses() { stop_watching(); }

  // Returns where it listens.
  Address start_server(size_t index, const Names& arguments);
  void start_worker(size_t rank, const Names& arguments);

  // From now on, reports a process that dies without waiting for its silence to be noticed.
  void watch(std::function<void(const Error&)> on_death);
  // Lets them exit by themselves for a while.
  void wait(double seconds);
  Path log_of(std::string_view role, size_t index) const;

 private:
  struct Child {
    std::string name;
    Path log;
    std::unique_ptr<Subprocess> process;
    std::optional<int> status;
  };

  void start(std::string_view role, size_t index, const Names& arguments, const File* output);
  // Says whether all have exited.
  bool reap();
  void stop_watching();

  Path log_directory_;
  std::vector<Child> children_;
  std::atomic<bool> watching_ = false;
  std::thread watcher_;
};

}  // namespace rectool
