#pragma once

#include <sys/types.h>
#include <limits>
#include <map>
#include <mutex>

#include "core/base/file.h"
#include "core/base/text.h"

namespace rectool {

// A child process, by default in a process group of its own. Ctrl-C then reaches only rectool, which can save before it
// stops the child. The destructor kills the child and its group. Any thread may call any function.
class Subprocess {
 public:
  struct Options {
    Path program;
    Names arguments;                 // The first is the name that the program sees as its own.
    std::map<int, int> descriptors;  // for each of the child's descriptors, the one of ours that it gets
    std::optional<Path> directory;
    // If true, the kernel kills the child when the thread that started it ends, however that happens.
    bool dies_with_thread = false;
    // If false, the child gets the terminal's signals as we do, so Ctrl-Z suspends both.
    bool has_own_group = true;
  };

  // Throws std::system_error if the program cannot be started.
  explicit Subprocess(const Options& options);
  Subprocess(const Subprocess&) = delete;
  Subprocess& operator=(const Subprocess&) = delete;
  ~Subprocess() { kill(); }

  // Gives the options that run this executable again.
  static Options for_self(const Names& arguments, const File& output, const File& errors);

  // Gives the status as waitpid does, or nothing if the child still runs after `seconds`.
  std::optional<int> wait(double seconds = std::numeric_limits<double>::infinity());
  // A child that is stuck in the kernel is left behind, so this always returns soon.
  void kill();

 private:
  std::optional<int> poll();

  pid_t pid_;
  bool has_own_group_;
  std::mutex mutex_;
  std::optional<int> status_;
};

}  // namespace rectool
