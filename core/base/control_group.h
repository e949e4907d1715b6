#pragma once

#include <limits>

#include "core/base/file_identity.h"

namespace rectool {

// What a container, Slurm or systemd lets a process have.
struct ControlGroupLimits {
  double cores = std::numeric_limits<double>::infinity();
  double free_memory = std::numeric_limits<double>::infinity();  // without the page cache, which gives way
};

// The tightest limits of the process's control groups and all their parents, under cgroup v1 or v2. `process` is its
// directory in /proc.
ControlGroupLimits read_control_groups(const Path& process = "/proc/self");

// The number after `key` at the start of a line of a /proc or /sys file.
std::optional<double> read_figure(const Path& path, std::string_view key = "");

}  // namespace rectool
