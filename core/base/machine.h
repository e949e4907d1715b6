#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

namespace rectool {

// The machine's, within the container's quota.
size_t machine_cores();
// The cores that this process may use: its affinity mask, within its container's quota.
size_t usable_cores();

// Of all this process's threads so far.
double cpu_seconds();

// Refuses, with both figures, when `bytes` more would not fit. A double cannot overflow, whatever the config asks.
// It is the host's memory, unless `free_on_gpu` is given.
void require_memory(double bytes, std::string_view purpose, std::string_view advice,
                    std::optional<double> free_on_gpu = {});

}  // namespace rectool
