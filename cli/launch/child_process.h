#pragma once

#include <sys/types.h>

#include <optional>

#include "core/base/text.h"

namespace rectool {

// Runs this executable again, outside the terminal's process group, and so that it dies with this process. Returns -1
// and sets errno if it cannot.
pid_t start_self(const Names& arguments, int output, int errors);

struct ChildOutcome {
  std::string output;
  std::string errors;
  std::optional<int> status;  // as waitpid gives it; none if the time ran out
};

// The same, to its end or for `seconds`. A child that is stuck in the kernel is left behind, not waited for.
ChildOutcome run_self(const Names& arguments, double seconds);

}  // namespace rectool
