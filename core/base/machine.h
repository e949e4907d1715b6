#pragma once

#include <cstddef>
#include <string_view>

namespace rectool {

// The cores that this process may use: its affinity mask, within its container's quota.
size_t usable_cores();

// Of all this process's threads so far.
double cpu_seconds();

// Refuses, with both figures, when `bytes` more would not fit. A double cannot overflow, whatever the config asks.
void require_memory(double bytes, std::string_view purpose, std::string_view advice);

}  // namespace rectool
