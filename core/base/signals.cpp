#include "core/base/signals.h"

#include <atomic>
#include <csignal>
#include <mutex>
#include <optional>
#include <thread>

#include "core/base/stopwatch.h"

namespace rectool {
namespace {

struct SignalState {
  std::atomic<int> stop_signal = 0;
  std::mutex mutex;
  std::optional<double> grace_seconds;  // while signals are caught
  Stopwatch since_signal;
  std::list<std::function<void()>> cleanups;
};

// It is never destroyed, since a signal may come while the process exits.
SignalState& signal_state() {
  static SignalState& state = *new SignalState();
  return state;
}

bool is_ignored(int signal) {
  struct sigaction action {};
  sigaction(signal, nullptr, &action);
  return action.sa_handler == SIG_IGN;
}

// It dies of the signal itself, since that is how a shell knows to stop its script too.
void die_of(int signal) {
  for (const std::function<void()>& cleanup : signal_state().cleanups) cleanup();
  std::signal(signal, SIG_DFL);
  restore_signals();
  std::raise(signal);
}

// An ordinary thread takes the signals, so it may do what a handler may not.
[[noreturn]] void take_signals(sigset_t signals) {
  SignalState& state = signal_state();
  for (int signal = 0;;) {
    sigwait(&signals, &signal);
    const std::lock_guard lock(state.mutex);
    if (!state.grace_seconds) {
      if (!is_ignored(signal)) die_of(signal);
    } else if (state.stop_signal == 0) {
      state.since_signal = {};
      state.stop_signal = signal;
    } else if (signal == SIGINT || signal == SIGTERM) {
      // The others may come twice unasked: a closed terminal sends one SIGHUP, and its shell another.
      die_of(signal);
    }
  }
}

}  // namespace

void watch_signals() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGUSR1);  // mpirun passes it on, and does not kill the ranks a second later.
  if (!is_ignored(SIGHUP)) sigaddset(&signals, SIGHUP);  // Under nohup it is, and the run must go on.
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::thread(take_signals, signals).detach();
}

void restore_signals() {
  std::signal(SIGPIPE, SIG_DFL);
  std::signal(SIGXFSZ, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, nullptr);
}

void catch_stop_signals(double grace_seconds) {
  const std::lock_guard lock(signal_state().mutex);
  signal_state().grace_seconds = grace_seconds;
}

void release_stop_signals() {
  const std::lock_guard lock(signal_state().mutex);
  signal_state().grace_seconds.reset();
}

int stop_signal() { return signal_state().stop_signal; }

void check_wait() {
  SignalState& state = signal_state();
  const std::lock_guard lock(state.mutex);
  if (state.stop_signal != 0 && state.since_signal.seconds() >= state.grace_seconds.value_or(0))
    throw WaitInterrupted(state.stop_signal);
}

Cleanup::Cleanup(std::function<void()> work) {
  SignalState& state = signal_state();
  const std::lock_guard lock(state.mutex);
  work_ = state.cleanups.insert(state.cleanups.begin(), std::move(work));
}

Cleanup::~Cleanup() {
  const std::lock_guard lock(signal_state().mutex);
  (*work_)();
  signal_state().cleanups.erase(work_);
}

}  // namespace rectool
