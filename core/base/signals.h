#pragma once

#include <exception>
#include <functional>
#include <list>

// What SIGINT, SIGTERM, SIGHUP and SIGUSR1 do. They end the process, after it has tidied up, unless it has asked for
// the time to save.
namespace rectool {

// Thrown out of long work when the user has asked it to stop.
struct Interrupted : std::exception {
  explicit Interrupted(int number) : signal(number) {}
  int exit_code() const { return 128 + signal; }

  int signal;
};

// This one is thrown out of a wait, so the other workers of the job do not know of it.
struct WaitInterrupted : Interrupted {
  using Interrupted::Interrupted;
};

// Call it before any thread starts. From then on, a closed pipe and a file past `ulimit -f` are failed writes.
void watch_signals();
// For a child between fork and exec, which would inherit what `watch_signals` has changed.
void restore_signals();

// From now on the first signal only sets `stop_signal`, and a second SIGINT or SIGTERM ends the process. A wait that
// is still going on `grace_seconds` after the first is given up.
void catch_stop_signals(double grace_seconds = 0);
void release_stop_signals();

// Nonzero once the user has asked to stop.
int stop_signal();
// For a wait that may have no end to call now and then. Throws WaitInterrupted when its time is up.
void check_wait();

// Work that is done when the object goes, or before that if a signal ends the process. It must not throw.
class Cleanup {
 public:
  explicit Cleanup(std::function<void()> work);
  Cleanup(const Cleanup&) = delete;
  Cleanup& operator=(const Cleanup&) = delete;
  ~Cleanup();

 private:
  std::list<std::function<void()>>::iterator work_;
};

}  // namespace rectool
