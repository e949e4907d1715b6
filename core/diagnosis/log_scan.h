#pragma once

#include "core/base/file.h"
#include "kernels/nvidia/status.h"

namespace rectool {

// "35" gives that number in each library that has it; "cublas:13" and a symbolic name give one. An unknown one is a
// ConfigError.
std::vector<Status> look_up_statuses(std::string_view query);

// The NVIDIA failures in a line of any framework's log: by their symbolic names or, failing that, by the libraries'
// phrases or, failing that, by their numbers.
std::vector<Status> failures_in(std::string_view line);

struct LoggedFailure {
  Status status;
  uint64_t line = 0;  // where it first comes
  std::string text;
  uint64_t lines = 0;
  bool consequence = false;  // of a sticky error before it
};

// Each different failure of a log, plain or compressed, in order.
std::vector<LoggedFailure> scan_log(const Path& path);

}  // namespace rectool
