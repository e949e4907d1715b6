#pragma once

#include <fmt/format.h>

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "core/base/file.h"

namespace spdlog {
class logger;
}

namespace rectool {

struct Warning {
  std::string code;  // stable, for scripts
  std::string message;
};

// Everything for people, on stderr: lines that stay and, on a terminal, one status line below them. Thread-safe.
// Nothing in a line is something that a terminal would obey.
class Log {
 public:
  Log();
  Log(const Log&) = delete;
  Log& operator=(const Log&) = delete;
  ~Log();

  template <class... Args>
  void info(fmt::format_string<Args...> format, Args&&... args) {
    line(fmt::format(format, std::forward<Args>(args)...));
  }

  // Shown and kept for the result, once however often it is repeated.
  template <class... Args>
  void warn(std::string code, fmt::format_string<Args...> format, Args&&... args) {
    add({std::move(code), fmt::format(format, std::forward<Args>(args)...)});
  }

  std::vector<Warning> warnings() const;

  // Later lines are also added to this file.
  void copy_to(const Path& file);
  // Writes the failure to that file alone, since main shows it on stderr.
  void note_failure(std::string_view message);
  // Leaves stderr to the one rank that speaks for the job.
  void silence();

  // Returns 0 if stderr is not a terminal.
  size_t terminal_width() const;
  // Replaces the status line; the next ordinary line, or an empty status, removes it.
  void status(std::string_view text);

 private:
  void line(std::string_view text);
  void add(const Warning& warning);

  bool terminal_;
  bool status_shown_ = false;
  std::unique_ptr<spdlog::logger> logger_;
  std::vector<Warning> warnings_;
  mutable std::recursive_mutex mutex_;
};

// A log that shows nothing, and still keeps its warnings.
struct SilentLog : Log {
  SilentLog() { silence(); }
};

}  // namespace rectool
